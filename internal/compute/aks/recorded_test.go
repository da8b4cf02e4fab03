package aks

import (
	"fmt"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

// Each call gets a new client, as it might a new process.
func replaying(t *testing.T, replies ...string) *Backend {
	return NewClient(simkit.Replaying(t, replies...)).For(config.Target{Own: config.FieldsOf(&Settings{Cluster: azure.AKSCluster})})
}

func TestRecordedPools(t *testing.T) {
	for reply, want := range map[string]string{
		"aks/pool-gpu-create-delete:9":   "true true 1 standard_nc6s_v3 false 1-1 <nil>",
		"aks/pool-create-scale-delete:4": "true false 3 Standard_DS2_v2 false 3-3 <nil>",
		"aks/pool-autoscale-from-zero:2": "true true 0 Standard_DS2_v2 false 0-3 <nil>",
		"aks/pool-spot:2":                "true true 1 Standard_DS2_v2 true 1-1 <nil>",
		"aks/pool-abort:4":               "true true 2 Standard_DS2_v2 false 2-2 Canceled: ",
		"aks/errors-recorded:0":          "false false 0  false 0-0 <nil>",
		"aks/errors-recorded:1":          "false false 0  false 0-0 <nil>",
	} {
		p, err := replaying(t, reply).Pool(t.Context(), compute.Ref{Pool: "p", Need: compute.Remains})
		testkit.Check(t, err)
		testkit.Says(t, fmt.Sprintf("%v %v %d %s %v %d-%d %v", p.Exists, p.Steady, len(p.Nodes), p.Cluster.Size, p.Cluster.Spot, p.Cluster.MinNodes, p.Cluster.MaxNodes, p.Refusal), want)
	}
}

func TestAnOperationResumesFromItsStoredToken(t *testing.T) {
	token, err := replaying(t, "aks/pool-gpu-create-delete:7").CreatePool(t.Context(), "p", compute.Shape{Nodes: 1}, compute.Stamp{})
	testkit.Check(t, err)
	for reply, want := range map[string]string{
		`200{"status":"Failed","error":{"code":"ReconcileVMSSAgentPoolFailed","message":"SubCode: ZonalAllocationFailed"}}`: "capacity ReconcileVMSSAgentPoolFailed",
		`200{"status":"Failed","error":{"code":"QuotaExceeded"}}`:                                                           "quota QuotaExceeded",
		`200{"status":"Failed","error":{"code":"VMSizeNotSupported"}}`:                                                      "invalid VMSizeNotSupported",
		`200{"status":"Canceled"}`:     "capacity Failed",
		"aks/pool-gpu-create-delete:1": "capacity Failed",
		`403{}`:                        "capacity Failed",
	} {
		refusal := replaying(t, reply).whyFailed(t.Context(), token, "Failed")
		testkit.Says(t, string(refusal.Kind)+" "+refusal.Code, want)
	}
}

func TestAFailedPoolWhoseOperationCannotBeReadStillBills(t *testing.T) {
	token, err := replaying(t, "aks/pool-gpu-create-delete:7").CreatePool(t.Context(), "p", compute.Shape{Nodes: 1}, compute.Stamp{})
	testkit.Check(t, err)
	p, err := replaying(t, "aks/pool-abort:4", `403{"error":{"code":"AuthorizationFailed"}}`).Pool(t.Context(), compute.Ref{Pool: "p", Operation: token, Need: compute.Remains})
	testkit.Check(t, err)
	if testkit.Says(t, p.Refusal, "AuthorizationFailed"); len(p.Nodes) != 2 {
		t.Errorf("%d of its 2 VMs are counted", len(p.Nodes))
	}
}

func TestRecordedErrorsAndPages(t *testing.T) {
	for reply, want := range map[string]compute.Kind{
		"aks/errors-quoted:0": compute.Quota, "aks/errors-quoted:1": compute.Busy, "aks/errors-quoted:2": compute.Busy, `429{"code":"Throttled"}`: compute.Throttled,
		`409{"code":"OperationNotAllowed","message":"since deletion was issued"}`: compute.Invalid,
	} {
		_, err := replaying(t, reply).CreatePool(t.Context(), "p", compute.Shape{Nodes: 1}, compute.Stamp{})
		if refusal := compute.Refusal(err); refusal == nil || refusal.Kind != want || want == compute.Throttled && refusal.RetryAfter != 7*time.Second {
			t.Errorf("%s: %+v", reply, refusal)
		}
	}
	for _, reply := range []string{"aks/pool-gpu-create-delete:4", "aks/errors-recorded:1", "204"} {
		testkit.Check(t, replaying(t, reply).DeletePool(t.Context(), compute.Ref{Pool: "p"}))
	}
	// The work of a cluster that is gone is gone too.
	if w, err := replaying(t, "aks/errors-recorded:0").Work(t.Context(), compute.Ref{Work: "w"}); err != nil || w.State != compute.Absent {
		t.Errorf("%+v, %v", w, err)
	}
	if found, err := replaying(t, "aks/pool-list-paged:0", "aks/pool-list-paged:1", "503").List(t.Context()); err == nil || len(found) != 1 || found[0].Nodes != 3 {
		t.Errorf("%+v, %v", found, err)
	}
}
