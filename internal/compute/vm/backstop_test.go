package vm

import (
	"net/http"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

var simTarget = config.Target{Own: config.FieldsOf(&Settings{ResourceGroup: azure.ResourceGroup}), Region: azure.Region, Subnet: azure.Subnet}

func TestOnlyVMsPastTheirDeadlineAreDeletedWithTheirParts(t *testing.T) {
	link, _ := simkit.Sim(t, azure.Options{Boot: 50 * time.Millisecond})
	b, ctx := NewClient(azrest.New(link, link)).For(simTarget), t.Context()
	size, _ := catalog.Lookup("D2ds_v5")
	shape := compute.Shape{Size: size, Nodes: 2}
	later := compute.Stamp{Mark: "mine", Owner: "job", Expires: time.Now().Add(time.Hour)}
	for _, pool := range []string{"ebb-job-1", "ebb-job-2"} {
		_, err := b.CreatePool(ctx, pool, shape, later)
		testkit.Check(t, err)
	}
	foreign := b.machineOf("theirs", shape, false, later)
	foreign.Tags = azrest.Pointers(map[string]string{azrest.ExpiresTag: "2020-01-01T00:00:00Z"})
	foreignURL := azrest.Host + azure.ResourceGroup + "/providers/" + vmKind + "/theirs" + computeVersion
	testkit.Check(t, b.azure.ARM.Do(ctx, http.MethodPut, foreignURL, foreign, nil))

	testkit.Check(t, b.StampPool(ctx, "ebb-job-1", shape, compute.Stamp{Mark: "mine", Owner: "job", Expires: time.Now()}))
	var left []compute.Resource
	testkit.Eventually(t, "nothing is left of the first pool", func() bool {
		var err error
		left, err = b.List(ctx)
		return err == nil && len(left) == 1
	})
	if left[0].Name != "ebb-job-2" || left[0].Nodes != 2 || left[0].Deleting {
		t.Errorf("%+v is left", left)
	}
	testkit.Check(t, b.azure.ARM.Do(ctx, http.MethodGet, foreignURL, nil, nil))
}

func TestNoVMIsMadeUnlessTheLogicAppWorks(t *testing.T) {
	const (
		enabled   = `200{"properties":{"state":"Enabled"}}`
		succeeded = `{"properties":{"status":"Succeeded","endTime":"2026-01-01T00:00:00Z"}}`
		failed    = `{"properties":{"status":"Failed","endTime":"2026-01-01T00:02:00Z"}}`
	)
	for name, c := range map[string]struct {
		replies      []string
		refusal      compute.Kind
		status, says string
	}{
		"working":        {[]string{enabled, `200{"value":[` + succeeded + `]}`}, "", "ok", "its latest run succeeded"},
		"failed once":    {[]string{enabled, `200{"value":[` + failed + "," + succeeded + `]}`}, "", "warning", "ended as Failed"},
		"always failing": {[]string{enabled, `200{"value":[` + failed + `]}`}, compute.Invalid, "failed", "read and delete the group's VMs"},
		"new":            {[]string{enabled, `200{"value":[]}`}, compute.Busy, "failed", "no recent run has ended"},
		"disabled":       {[]string{`200{"properties":{"state":"Disabled"}}`}, compute.Invalid, "failed", "enable it"},
		"missing":        {[]string{`403{"error":{"code":"AuthorizationFailed"}}`}, compute.Invalid, "failed", "vm-backstop.bicep to ebbsim"},
		"throttled":      {[]string{`429{"error":{"code":"TooManyRequests"}}`}, compute.Throttled, "failed", "cannot be read"},
	} {
		err := NewClient(simkit.Replaying(t, c.replies...)).For(simTarget).requireBackstop(t.Context())
		if (err == nil) != (c.refusal == "") || azrest.Value(compute.Refusal(err)).Kind != c.refusal {
			t.Errorf("%s: %v", name, err)
		}
		check := NewClient(simkit.Replaying(t, c.replies...)).For(simTarget).checkBackstop(t.Context())
		if testkit.Says(t, check, c.says); check.Status != c.status {
			t.Errorf("%s: %+v", name, check)
		}
	}
}
