package e2e

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	registry "github.com/ebb/ebb/internal/compute/backends"
	"github.com/ebb/ebb/internal/local/stack"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/server/simlink"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/store/account"
	"github.com/ebb/ebb/internal/store/blobs"
	"github.com/ebb/ebb/internal/store/blobs/azureblob"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/conformance"
	"github.com/ebb/ebb/internal/testkit/simkit"
	"github.com/ebb/ebb/job"
)

// These hold the other back ends to what the rest of this package asks of Batch.

var backends, others = []string{"batch", "aks", "azureml", "vm"}, []string{"aks", "azureml", "vm"}

// butAKS is for the cases that are among kubernetesCases too.
var butAKS = []string{"azureml", "vm"}

// blobsOf is a storage account in a simulator.
func blobsOf(t *testing.T, link *simlink.Link, name string) blobs.Store {
	storage, err := account.FromName(name, link)
	testkit.Check(t, err)
	storage.Transport = link
	files, err := azureblob.New(storage, azure.Container)
	testkit.Check(t, err)
	return files
}

func conforms(t *testing.T, backend string, o azure.Options) {
	link, _ := simkit.Sim(t, o)
	files := blobsOf(t, link, azure.StorageAccount)
	c, err := registry.LoadConfig("{}", func(c *config.Config) {
		c.Targets = map[string]config.Target{backend: stack.SimTarget(config.Target{Backend: backend}, o.Boot)}
	})
	testkit.Check(t, err)
	size, _ := catalog.Lookup("NC4as_T4_v3")
	conformance.Compute(t, conformance.RealTime(t, registry.Connect(link, link)(c.Targets[backend]), registry.Kinds()[backend],
		c.Targets[backend].Identity, compute.Shape{Size: size, Nodes: 2}, files, 50*time.Millisecond))
}

func TestEachBackEndConforms(t *testing.T) {
	onEach(t, butAKS, func(t *testing.T, backend string) {
		t.Parallel()
		conforms(t, backend, azure.Options{Boot: time.Second})
	})
}

func TestTheFieldsOfASpecWorkAlike(t *testing.T) {
	onEach(t, butAKS, func(t *testing.T, target string) { fieldsWork(dev(t, ""), target) })
}

func fieldsWork(r *rig, target string) {
	t, dir := r.t, r.t.TempDir()
	const text = `$(EBB_NODES) $$ ${{inputs.x}} "q" 'q' \ é`
	write(t, dir, "hello.txt", "from workdir\n")
	first := r.ends(r.submit(fmt.Sprintf(`{name: '${{inputs.x}}', target: %s, nodes: 2, launcher: each, workdir: %s, mounts: [data], secrets: {S: demo}, env: {TEXT: %q}, outputs: [out.txt],
		setup: 'cp hello.txt made.txt', run: 'echo "node $EBB_NODE_RANK of $EBB_NODES: $TEXT"; cat made.txt; printf %%s "$S" > out.txt; echo $EBB_NODE_RANK >> $EBB_MOUNTS/data/$EBB_JOB_ID'}`, target, dir, text)), "").ID
	testkit.Says(t, r.logs(first), "node 0 of 2: "+text+"\nfrom workdir", "node 1 of 2: "+text+"\nfrom workdir")
	if r.output(first, "node-1/out.txt") != azure.SecretValue("demo") || len(r.shared(first)) != 4 {
		t.Errorf("node 1 kept %q, and the mount has %q", r.output(first, "node-1/out.txt"), r.shared(first))
	}
	on := func(spec string) string { return r.submit("{target: " + target + ", " + spec + "}") }
	torch := on(`nodes: 2, ppn: 2, launcher: torch, run: 'echo "rank $RANK/$WORLD_SIZE at $MASTER_ADDR=$EBB_HEAD"'`)
	array := on(`nodes: 2, array: 0-5, run: 'test -z "$LOCAL_RANK$WORLD_SIZE"; exit $((EBB_ARRAY_INDEX == 4))'`)
	head := on(`nodes: 2, inputs: {in.txt: "job:` + first + `/out.txt"}, run: 'wc -c < in.txt; wc -l < $EBB_HOSTFILE; exit 7'`)
	setup := on(`setup: exit 3, run: 'true'`)
	testkit.Says(t, r.logs(r.ends(torch, "").ID), "rank 0/4 at 127.", "rank 1/4", "rank 2/4", "rank 3/4")
	if j := r.ends(array, job.ReasonExitCode); *j.Array != (job.ArrayCounts{Total: 6, Succeeded: 5, Failed: 1}) {
		t.Errorf("the array: %+v", j.Array)
	}
	if j := r.ends(head, job.ReasonExitCode); *j.ExitCode != 7 || r.logs(head) != fmt.Sprint(len(azure.SecretValue("demo")), "\n2\n") {
		t.Errorf("code %d, log %q", *j.ExitCode, r.logs(head))
	}
	r.ends(setup, job.ReasonSetupFailed)
}

func TestCancelGivesGraceAndKeepsOutputs(t *testing.T) {
	onEach(t, others, func(t *testing.T, target string) {
		r := dev(t, "")
		id := r.submit("{target: " + target +
			`, nodes: 2, launcher: each, grace: 2s, outputs: [saved], run: "trap 'echo checkpoint > saved' TERM; echo up; sleep 9999"}`)
		early := r.submit("{target: " + target + ", run: sleep 9999}")
		r.ebb(0, "", "cancel", early)
		r.prints(id, "up", 1)
		r.ebb(0, "", "cancel", id)
		r.ends(early, job.ReasonCanceled)
		if r.ends(id, job.ReasonCanceled); r.output(id, "saved") != "checkpoint\n" {
			t.Errorf("the log is %q", r.logs(id))
		}
	})
}

func TestEachFaultEndsRightOnEachBackEnd(t *testing.T) {
	onlyOn := map[string]string{`"busy","count":3`: "aks", `"leave_parts"`: "vm"}
	onEach(t, others, func(t *testing.T, target string) {
		t.Parallel()
		for fault, reason := range map[string]job.Reason{
			`"throttle","count":3`: "", `"lost_reply"`: "", `"delete_fails","count":3`: "", `"drop_events"`: "", `"busy","count":3`: "",
			`"leave_parts"`:        "",
			`"capacity","count":1`: "", `"unusable","count":1`: "", `"quota"`: job.ReasonQuota, `"unusable"`: job.ReasonNodeFailed,
			losesEveryRace: job.ReasonQuota,
		} {
			if only, isSpecial := onlyOn[fault]; isSpecial && only != target {
				continue
			}
			t.Run(fault, func(t *testing.T) { endsDespite(t, target, fault, reason) })
		}
	})
}

func TestAnEvictedJobStartsAgain(t *testing.T) {
	onEach(t, butAKS, func(t *testing.T, target string) { evicted(dev(t, ""), target) })
}

func evicted(r *rig, target string) {
	id := r.submit("{target: " + target +
		`, nodes: 2, spot: only, mounts: [data], run: "echo $EBB_ATTEMPT >> $EBB_MOUNTS/data/$EBB_JOB_ID; echo counted; ((EBB_ATTEMPT > 1)) || sleep 9999"}`)
	r.prints(id, "counted", 1)
	r.fault(`{"kind":"evict","count":1}`)
	if j := r.ends(id, ""); r.shared(id) != "1\n2\n" || j.Attempts[0].Reason != job.ReasonEvicted {
		r.t.Errorf("starts %q, attempts %+v", r.shared(id), j.Attempts)
	}
}

func TestTheCapHoldsAndEbbKnowsTheBill(t *testing.T) {
	onEach(t, others, func(t *testing.T, target string) {
		r := dev(t, "")
		const limit = 1.0
		j := r.ends(r.submit(fmt.Sprintf("{target: %s, size: ND96isr_H100_v5, nodes: 2, max_cost: %v, outputs: [], run: sleep 9999}",
			target, limit)), job.ReasonMaxCost)
		bill := r.ledger().CostUSD
		t.Logf("cap $%v, the simulator's bill $%.4f, ebb's figure $%.4f", limit, bill, *j.CostUSD)
		if bill > limit || bill < limit/2 || math.Abs(*j.CostUSD/bill-1) > 0.1 {
			t.Error("the two are too far apart, or from the cap")
		}
	})
}

func TestOneSpecFallsOverFromOneBackEndToTheNext(t *testing.T) {
	onEach(t, backends[:3], func(t *testing.T, target string) {
		r := dev(t, "")
		if short := map[string]int{"aks": 1, "azureml": 2}[target]; short > 0 {
			r.fault(fmt.Sprintf(`{"kind":"capacity","count":%d}`, short))
		}
		j := r.ends(r.submitFile(example("anywhere"), "--set", "gpus=", "--set", "size=NC4as_T4_v3"), "")
		if testkit.Says(t, r.output(j.ID, "rank-1.txt"), "rank 1 of 2 meets at 127."); j.Target != target {
			t.Errorf("it ran on %s: %+v", j.Target, j.Events)
		}
	})
}

func TestWhatABackEndCannotHonourIsRefusedByName(t *testing.T) {
	r := dev(t, "")
	for spec, want := range map[string]string{
		"{image: a, image_login: {user: me, secret: KEY}}":             "image_login.secret: must name one of the job's secrets",
		"{target: azureml, run: x, " + withLogin + "}":                 "image_login: Azure ML takes no login",
		"{target: aks, image: a, nodes: 2}":                            "nodes: an entrypoint would use only one",
		"{target: aks, run: x, keep_warm: 1m}":                         "keep_warm: on aks, a named cluster",
		"{target: azureml, image: a, args: [x]}":                       "run: required on azureml",
		"{target: azureml, run: x, node_setup: y}":                     "node_setup: on azureml",
		"{target: vm, run: x, os: windows}":                            "os: windows needs",
		"{target: [aks, vm], run: x, launcher: dask}":                  "launcher: dask needs",
		"{target: batch, run: x, aks: {pull_policy: always}}":          "aks: needs a target whose back end is aks",
		"{target: vm, run: x, size: NV36ads_A10_v5}":                   "size: the default image",
		"{cluster: none, run: x}":                                      "cluster: there is no cluster",
		"{launcher: dask, max_cost: 5, dask: {scheduler_size: Z1_v9}}": "no price is known",
	} {
		_, said := r.ebb(1, spec, "submit", "-")
		testkit.Says(t, said, want)
	}
	checks, _ := r.ebb(0, "", "doctor")
	testkit.Says(t, checks, "ok       steps", "ok       aks: device plugin", "ok       aks: GPU quota", "ok       azureml: workspace",
		"ok       vm: security group", "ok       vm: provider", " versions: ")
}
