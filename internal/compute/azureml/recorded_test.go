package azureml

import (
	"fmt"
	"testing"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

func replaying(t *testing.T, replies ...string) *Backend {
	return NewClient(simkit.Replaying(t, replies...)).For(config.Target{Own: config.FieldsOf(&Settings{Workspace: azure.Workspace})})
}

func TestRecordedComputes(t *testing.T) {
	const recording = "azureml/compute-create-delete:"
	for reply, want := range map[string]string{recording + "0": "true false 0 STANDARD_DS2_V2 2", recording + "2": "true true 0 STANDARD_DS2_V2 2", "aks/errors-recorded:0": "false false"} {
		p, err := replaying(t, reply).Pool(t.Context(), compute.Ref{Pool: "p"})
		testkit.Check(t, err)
		testkit.Says(t, fmt.Sprintln(p.Exists, p.Steady, len(p.Nodes), p.Cluster.Size, p.Cluster.MaxNodes), want)
	}
	_, err := replaying(t, recording+"3").CreatePool(t.Context(), "p", compute.Shape{Nodes: 1}, compute.Stamp{})
	testkit.Check(t, err)
	testkit.Check(t, replaying(t, recording+"4").DeletePool(t.Context(), compute.Ref{Pool: "p"}))
}

func TestRecordedJobs(t *testing.T) {
	ctx, ref := t.Context(), compute.Ref{Work: "w"}
	const missing, ended = "azureml/errors-recorded:0", "azureml/errors-recorded:1"
	for reply, want := range map[string]compute.WorkState{
		"azureml/job-mpi-submit:0": compute.Waiting, "azureml/job-failed:1": compute.Ended, "azureml/job-cancel:3": compute.Ended, missing: compute.Absent,
	} {
		replies := []string{reply}
		if reply == "azureml/job-failed:1" { // its cause is then asked for, and cannot be had
			replies = append(replies, missing)
		}
		if w, err := replaying(t, replies...).Work(ctx, ref); err != nil || w.State != want || (w.Links["studio"] == "") != (reply == missing) {
			t.Errorf("%s: %+v, %v", reply, w, err)
		}
	}
	for _, status := range []string{"NotResponding", "Paused", "Succeeded", "SomethingNew"} {
		for _, ref := range []compute.Ref{{}, {Need: compute.Health}, {Need: compute.Remains}} {
			if w, err := replaying(t, `200{"properties":{"status":"`+status+`"}}`).Work(ctx, ref); err != nil || w.State != compute.Unclear {
				t.Errorf("%s is taken for final: %+v, %v", status, w, err)
			}
		}
	}
	testkit.Check(t, replaying(t, missing, missing, "azureml/environment-from-image:0", "azureml/job-mpi-submit:0").Launch(ctx, compute.Launch{Ref: ref}))
	testkit.Check(t, replaying(t, "azureml/job-failed:1").Launch(ctx, compute.Launch{Ref: ref}))
	testkit.Check(t, replaying(t, "azureml/job-cancel:0").DeleteWork(ctx, ref))
	testkit.Check(t, replaying(t, ended, "azureml/job-failed:1").DeleteWork(ctx, ref))
	testkit.Says(t, replaying(t, ended, "azureml/job-mpi-submit:0").DeleteWork(ctx, ref), "UserError")
}

func TestQuotaIsAzureMLsOwn(t *testing.T) {
	row := func(kind, name string, limit int) string {
		return fmt.Sprintf(`{"type":"Microsoft.MachineLearningServices/%s/usages","name":{"value":%q},"currentValue":4,"limit":%d}`, kind, name, limit)
	}
	size, _ := catalog.Lookup("NC24ads_A100_v4")
	quotas, err := replaying(t, `200{"value":[`+row("totalDedicatedCores", "TotalDedicatedCores", 350)+","+row("vmFamily/dedicatedCores", "standardNCADSA100v4Family", 0)+","+
		row("vmFamily/lowPriorityCores", "standardNCADSA100v4Family", -1)+","+row("totalLowPriorityCores", "TotalLowPriorityCores", 300)+"]}").
		Quota(t.Context(), []compute.Shape{{Size: size, Nodes: 2}, {Size: size, Nodes: 2, Spot: true}})
	testkit.Check(t, err)
	testkit.Says(t, fmt.Sprint(*quotas[0], *quotas[1]), "{standardNCADSA100v4Family 48 0 0} {TotalLowPriorityCores 48 300 296}")
}

func TestTheTokenGoesToNoHostButAzureMLs(t *testing.T) {
	workspace := func(url string) string { return `200{"properties":{"discoveryUrl":"` + url + `"}}` }
	for _, replies := range [][]string{
		{workspace("https://eastus.api.azureml.ms.invalid/discovery")},
		{workspace("https://eastus.api.azureml.ms/discovery"), `200{"api":"https://elsewhere.invalid"}`},
	} {
		_, err := replaying(t, replies...).Logs(t.Context(), compute.Ref{Work: "w"})
		testkit.Says(t, err, "which is not Azure ML")
	}
}

func TestASizeThatClustersCannotUseIsNotOffered(t *testing.T) {
	offers, err := replaying(t, `200{"value":[{"name":"Standard_A","supportedComputeTypes":["MIR"]},{"name":"Standard_B","supportedComputeTypes":["MIR","AmlCompute"]}]}`).Offers(t.Context())
	testkit.Check(t, err)
	if _, found := offers["standard_b"]; !found || len(offers) != 1 {
		t.Errorf("the offers are %v", offers)
	}
}

func TestAPreemptedNodeDoesNotHideOneThatIsPreparing(t *testing.T) {
	// Azure does not say whether currentNodeCount includes a node that was preempted.
	for _, current := range []int{2, 3} {
		reply := fmt.Sprintf(`200{"properties":{"provisioningState":"Succeeded","properties":{"currentNodeCount":%d,
			"nodeStateCounts":{"idleNodeCount":1,"preparingNodeCount":1,"preemptedNodeCount":1}}}}`, current)
		p, err := replaying(t, reply).Pool(t.Context(), compute.Ref{Pool: "p"})
		testkit.Check(t, err)
		if p.Count(compute.Ready) != 1 || p.Count(compute.Coming) != 1 || p.Count(compute.Evicted) != 1 {
			t.Errorf("with a count of %d, the nodes are %+v", current, p.Nodes)
		}
	}
}
