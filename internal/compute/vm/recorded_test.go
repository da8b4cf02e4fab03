package vm

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

func replaying(t *testing.T, replies ...string) *Backend {
	return NewClient(simkit.Replaying(t, replies...)).For(config.Target{Own: config.FieldsOf(&Settings{NoBackstop: true, ResourceGroup: azure.ResourceGroup})})
}

var one = compute.Ref{Pool: "p", Work: "w", Shape: compute.Shape{Nodes: 1}, Operation: "{}"}

func TestRecordedMachines(t *testing.T) {
	for reply, want := range map[string]string{
		"compute/vm-power-states:0":  "true [1 it is running]",
		"compute/vm-power-states:1":  "true [2 it was shut down, and a stopped VM still bills]",
		"compute/vm-power-states:2":  "true []",
		"compute/vm-spot-eviction:2": "true []",
		"compute/vm-spot-eviction:5": "false []",
		"compute/errors-recorded:0":  "false []",
	} {
		p, err := replaying(t, reply).Pool(t.Context(), one)
		testkit.Check(t, err)
		var nodes []any
		for _, n := range p.Nodes {
			if nodes = append(nodes, n.State, n.Detail); n.Allocated.IsZero() {
				t.Errorf("%s: no time of allocation", reply)
			}
		}
		testkit.Says(t, fmt.Sprint(p.Exists, nodes), want)
	}
}

func TestRecordedRequestsAndErrors(t *testing.T) {
	ctx := t.Context()
	const quota = `{"error":{"code":"OperationNotAllowed","message":"exceeding approved standardNCFamily Cores quota"}}`
	for reply, want := range map[string]compute.Kind{
		"compute/vm-create-delete:0": "", "compute/errors-recorded:2": "", "compute/errors-recorded:4": compute.Invalid, "compute/errors-recorded:3": compute.Busy,
		"409" + quota: compute.Quota, "429" + quota: compute.Throttled, `409{"error":{"code":"SkuNotAvailable"}}`: compute.Capacity,
		`409{"error":{"code":"OperationNotAllowed","message":"disk size 50 GB is smaller than the size of the corresponding disk"}}`: compute.Invalid,
	} {
		_, err := replaying(t, reply).CreatePool(ctx, "p", one.Shape, compute.Stamp{})
		if refusal := compute.Refusal(err); (err == nil) != (want == "") || err != nil && refusal.Kind != want {
			t.Errorf("%s: %v", reply, err)
		}
	}
	testkit.Check(t, replaying(t, "compute/errors-recorded:0", "compute/run-command:0").Launch(ctx, compute.Launch{Ref: one}))
	// Azure calls this command Succeeded.
	if w, err := replaying(t, "compute/run-command:4").Work(ctx, one); err != nil || w.State != compute.Ended || *w.ExitCode != 127 {
		t.Errorf("%+v, %v", w, err)
	}
	if w, err := replaying(t, "compute/run-command:3").Work(ctx, one); err != nil || w.State != compute.Waiting {
		t.Errorf("%+v, %v", w, err)
	}
	const groupGone = "compute/errors-recorded:1"
	testkit.Check(t, replaying(t, "compute/vm-create-delete:3", groupGone, groupGone, groupGone, groupGone).DeletePool(ctx, one))
	gpu, _ := catalog.Lookup("NC4as_T4_v3")
	cpu, _ := catalog.Lookup("D2s_v3")
	quotas, err := replaying(t, "compute/usages:0").Quota(ctx, []compute.Shape{{Size: gpu, Nodes: 1}, {Size: cpu, Nodes: 2, Head: cpu}})
	if testkit.Check(t, err); quotas[0].Limit != 0 || quotas[1].Need != 6 || quotas[1].Left == 0 {
		t.Errorf("%+v, %+v", quotas[0], quotas[1])
	}
}

func TestARepeatedRequestDiffersOnlyInItsStamp(t *testing.T) {
	b, shape := NewClient(nil).For(config.Target{}), compute.Shape{Nodes: 1, NodeSetup: "echo 'it''s' $(date)"}
	body := func(expires time.Time) string {
		data, err := json.Marshal(b.machineOf("v", shape, false, compute.Stamp{Expires: expires}))
		testkit.Check(t, err)
		return strings.ReplaceAll(string(data), expires.UTC().Format(time.RFC3339), "")
	}
	if body(time.Now()) != body(time.Now().Add(time.Hour)) {
		t.Error("the two bodies differ")
	}
	if out, err := exec.Command("bash", "-n", "-c", b.cloudInit(shape)).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
