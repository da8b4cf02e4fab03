package app

import (
	"testing"

	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

func TestTheDoctorNamesEachAddedRoleThatReachesOtherJobs(t *testing.T) {
	const group = "/subscriptions/s/resourceGroups/g"
	const accounts = group + "/providers/Microsoft.Storage/storageAccounts/"
	for _, c := range []struct{ id, scope, status string }{
		{"added", accounts + "ebbown", "warning"},
		{"added", accounts + "EBBOWN/blobServices/default/containers/job-1", "warning"},
		{"added", group, "warning"},
		{"added", "/subscriptions/s", "warning"},
		{"added", "/providers/Microsoft.Management/managementGroups/m", "warning"},
		{"added", accounts + "ebbownml", "ok"},
		{"added", group + "/providers/Microsoft.KeyVault/vaults/v", "ok"},
		{"old", accounts + "ebbown/blobServices/default/containers/ebb", "ok"},
	} {
		azure := simkit.Replaying(t, `200{"properties":{"principalId":"p"}}`, `200{"value":[{"id":"`+c.id+`","properties":{"scope":"`+c.scope+`"}}]}`)
		d := doctor{Parts: Parts{StorageAccount: "ebbown", OldRoles: []string{"old"}}, roles: azrest.Roles{ARM: azure.ARM}}
		check := d.checkRolesOf(t.Context(), group+"/providers/Microsoft.ManagedIdentity/userAssignedIdentities/nodes")
		if check.Status != c.status {
			t.Errorf("%+v: %+v", c, check)
		} else if c.status == "warning" {
			testkit.Says(t, check, c.scope, "az role assignment delete --ids added")
		}
	}
}
