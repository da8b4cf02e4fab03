package azureml

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/server/config"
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

var _ compute.Stamper = (*Backend)(nil)

var simTarget = config.Target{
	Own:     config.FieldsOf(&Settings{Workspace: azure.Workspace, APIVersion: "2026-05-01"}),
	Backend: "azureml", Region: azure.Region, Subnet: azure.Subnet, Identity: azure.NodeIdentity,
	Defaults: config.Defaults{Size: "D2ds_v4", Image: "image"},
}

// rig is a back end on a simulator, with no engine.
type rig struct {
	*Backend
	t     *testing.T
	url   string
	blobs blobs.Store
	shape compute.Shape

	mu sync.Mutex
	// puts has the body of each PUT of a compute.
	puts []string
}

// newRig has just the quota for three nodes, which is what its jobs ask for.
func newRig(t *testing.T) *rig {
	t.Parallel()
	size, _ := catalog.Lookup("D2ds_v4")
	r := &rig{t: t, shape: compute.Shape{Size: size, Nodes: 3}}
	link, url := simkit.Sim(t, azure.Options{Boot: 200 * time.Millisecond, CoreQuota: 3 * size.VCPUs, Observe: func(x azure.Exchange) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if x.Method == http.MethodPut && strings.Contains(x.URL, "/computes/") {
			r.puts = append(r.puts, string(x.Request))
		}
	}})
	storage, err := account.FromName(azure.StorageAccount, link)
	testkit.Check(t, err)
	storage.Transport = link
	r.blobs, err = azureblob.New(storage, azure.Container)
	testkit.Check(t, err)
	r.Backend, r.url = NewClient(azrest.New(link, link)).For(simTarget), url
	return r
}

func (r *rig) sent() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.puts)
}

func (r *rig) control(method, path, body string) []byte {
	r.t.Helper()
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, strings.NewReader(body))
	testkit.Check(r.t, err)
	req.Header.Set("x-functions-key", simkit.SimKey)
	resp, err := http.DefaultClient.Do(req)
	testkit.Check(r.t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode >= http.StatusMultipleChoices {
		r.t.Fatalf("%s %s: %s, %v", method, path, reply, err)
	}
	return reply
}

func (r *rig) fault(body string) { r.control(http.MethodPost, "/sim/faults", body) }

type ledger struct {
	Nodes int     `json:"billing_nodes"`
	Cost  float64 `json:"cost_usd"`
}

func (r *rig) ledger() (l ledger) {
	testkit.Check(r.t, json.Unmarshal(r.control(http.MethodGet, "/sim/ledger", ""), &l))
	return l
}

func stampIn(d time.Duration) compute.Stamp {
	return compute.Stamp{Mark: "mark", Owner: "job", Expires: time.Now().Add(d).Truncate(time.Second).UTC()}
}

func (r *rig) pool(name string) compute.Pool {
	r.t.Helper()
	p, err := r.Pool(r.t.Context(), compute.Ref{Pool: name})
	testkit.Check(r.t, err)
	return p
}

func (r *rig) work(name string) compute.WorkState {
	r.t.Helper()
	w, err := r.Work(r.t.Context(), compute.Ref{Work: name})
	testkit.Check(r.t, err)
	return w.State
}

func (r *rig) create(name string, s compute.Stamp) {
	r.t.Helper()
	_, err := r.CreatePool(r.t.Context(), name, r.shape, s)
	testkit.Check(r.t, err)
	testkit.Eventually(r.t, name+" is made", func() bool { return r.pool(name).Steady })
}

// createWithTags makes a compute as anybody might.
func (r *rig) createWithTags(name string, tags map[string]string) {
	r.t.Helper()
	body := properties(map[string]any{"computeType": "AmlCompute", "properties": map[string]any{"vmSize": r.shape.Size.Name, "scaleSettings": map[string]int{"maxNodeCount": 1}}})
	body["location"] = azure.Region
	if tags != nil {
		body["tags"] = tags
	}
	testkit.Check(r.t, r.call(r.t.Context(), http.MethodPut, "/computes/"+name, body, nil))
}

// launch queues a job that never ends by itself, on the compute of the same name.
func (r *rig) launch(name string, limit time.Duration) {
	r.t.Helper()
	testkit.Check(r.t, r.Launch(r.t.Context(), compute.Launch{
		Ref: compute.Ref{Pool: name, Work: name, Shape: r.shape}, Spec: job.Spec{Run: "script"}, Limit: limit,
		Agent: conformance.ScriptAgent(r.t, r.blobs, azure.NodeIdentity, "sleep 9999"),
	}))
}

// stick leaves a job queued for good on two of its three nodes. Its timeout is a second.
func (r *rig) stick(name string) {
	r.t.Helper()
	r.fault(`{"kind":"short_of_nodes","count":1}`)
	r.create(name, stampIn(time.Hour))
	r.launch(name, time.Second)
	testkit.Eventually(r.t, "the job holds two nodes", func() bool { return len(r.pool(name).Nodes) == 2 })
}

func (r *rig) restamp(name string, s compute.Stamp) {
	r.t.Helper()
	testkit.Check(r.t, r.StampPool(r.t.Context(), name, r.shape, s))
	testkit.Eventually(r.t, "the deadline is read back", func() bool {
		p := r.pool(name)
		return p.Backstop.Equal(s.Expires) || !p.Exists
	})
}

func (r *rig) awaitGone(name string) {
	r.t.Helper()
	testkit.Eventually(r.t, name+" is gone", func() bool { return !r.pool(name).Exists })
}

// awaitRunAfter waits until the Logic App has deleted an empty compute with that deadline.
func (r *rig) awaitRunAfter(deadline time.Time) {
	r.t.Helper()
	r.createWithTags("witness", azrest.Tags(compute.Stamp{Mark: "mark", Owner: "witness", Expires: deadline}, nil))
	r.awaitGone("witness")
}

func TestAStuckJobsComputeGoesAfterItsDeadlineAndStopsBilling(t *testing.T) {
	r := newRig(t)
	r.stick("stuck")
	stamp := stampIn(2 * time.Second)
	r.restamp("stuck", stamp)
	testkit.Eventually(t, "the deletion begins", func() bool {
		p := r.pool("stuck")
		return p.Deleting || !p.Exists
	})
	if time.Now().Before(stamp.Expires) {
		t.Error("the compute was deleted before its deadline")
	}
	r.awaitGone("stuck")
	bill := r.ledger()
	testkit.Eventually(t, "the job ends", func() bool { return r.work("stuck") == compute.Ended })
	if later := r.ledger(); bill.Nodes != 0 || bill.Cost == 0 || later != bill {
		t.Errorf("the bill was %+v, and is now %+v", bill, later)
	}
}

func TestAMovedDeadlineDelaysTheDeletion(t *testing.T) {
	r := newRig(t)
	r.stick("stuck")
	first, second := stampIn(4*time.Second), stampIn(time.Hour)
	r.restamp("stuck", first)
	r.restamp("stuck", second)
	r.awaitRunAfter(first.Expires)
	// By now the job has also been queued for longer than its timeout.
	if p := r.pool("stuck"); p.Deleting || !p.Backstop.Equal(second.Expires) || r.ledger().Nodes != 2 || r.work("stuck") != compute.Waiting {
		t.Fatalf("the compute is %+v, and the job %v", p, r.work("stuck"))
	}
	r.restamp("stuck", stampIn(0))
	r.awaitGone("stuck")
}

func TestWithoutTheLogicAppAStuckJobBillsOn(t *testing.T) {
	r := newRig(t)
	r.fault(`{"kind":"no_logic_app"}`)
	r.stick("stuck")
	r.restamp("stuck", stampIn(-time.Hour))
	// Ten times the bill so far takes many recurrences, and more than the job's timeout.
	before := r.ledger().Cost
	testkit.Eventually(t, "the bill grows", func() bool { return r.ledger().Cost > 10*before })
	if r.ledger().Nodes != 2 || r.work("stuck") != compute.Waiting {
		t.Errorf("the bill is %+v, and the job %v", r.ledger(), r.work("stuck"))
	}
}

func TestOnlyEbbsComputesWithADeadlineAreDeleted(t *testing.T) {
	r := newRig(t)
	const past = "2020-01-01T00:00:00Z"
	spared := map[string]map[string]string{
		"untagged":  nil,
		"foreign":   {"team": "vision", "expires": past},
		"unmarked":  {"ebb-owner": "job", "ebb-expires": past},
		"unowned":   {"ebb-mark": "mark", "ebb-expires": past},
		"blank":     {"ebb-mark": "mark", "ebb-owner": "job", "ebb-expires": ""},
		"malformed": {"ebb-mark": "mark", "ebb-owner": "job", "ebb-expires": "1 May"},
	}
	for name, tags := range spared {
		r.createWithTags(name, tags)
	}
	_, err := r.PutCluster(t.Context(), "cluster", job.ClusterSpec{Size: r.shape.Size.Name, MinNodes: 1, MaxNodes: 2}, compute.Stamp{Mark: "mark", Owner: "cluster:train"})
	testkit.Check(t, err)
	spared["cluster"] = nil
	r.awaitRunAfter(time.Now())
	before := len(r.sent())
	for name := range spared {
		if p := r.pool(name); !p.Exists || p.Deleting {
			t.Errorf("%s is %+v", name, p)
		}
	}
	for _, name := range []string{"cluster", "foreign", "untagged"} {
		testkit.Says(t, r.StampPool(t.Context(), name, r.shape, stampIn(0)), "NotAJobsCompute")
	}
	if puts := r.sent()[before:]; len(puts) > 0 {
		t.Errorf("they were sent %v", puts)
	}
}

func TestADeleteThatFailsIsTriedAgain(t *testing.T) {
	r := newRig(t)
	r.fault(`{"kind":"delete_fails"}`)
	r.create("expired", stampIn(0))
	testkit.Eventually(t, "the doctor sees the failed run", func() bool { return strings.Contains(r.checkLogicApp(t.Context()).Detail, "ended as Failed") })
	r.control(http.MethodDelete, "/sim/faults", "")
	r.awaitGone("expired")
}

func TestAStampChangesOnlyTheStampAndSparesARunningJob(t *testing.T) {
	r := newRig(t)
	spec := job.ClusterSpec{Size: r.shape.Size.Name, Spot: true, MaxNodes: r.shape.Nodes, Tags: map[string]string{"cost-centre": "7"}}
	_, err := r.PutCluster(t.Context(), "busy", spec, stampIn(time.Hour))
	testkit.Check(t, err)
	r.launch("busy", time.Hour)
	testkit.Eventually(t, "the job runs", func() bool { return r.work("busy") == compute.Running })

	moved := stampIn(2 * time.Hour)
	r.restamp("busy", moved)
	r.restamp("busy", moved)
	if p := r.pool("busy"); p.Refusal != nil || len(p.Nodes) != r.shape.Nodes || r.work("busy") != compute.Running {
		t.Errorf("the compute is %+v, and the job %v", p, r.work("busy"))
	}
	puts := r.sent()
	if len(puts) != 2 {
		t.Fatalf("want one PUT to make the compute and one to stamp it, got %v", puts)
	}
	// Azure gives the size back in upper case.
	var want, got map[string]any
	expected := strings.ReplaceAll(puts[0], spec.Size, strings.ToUpper(spec.Size))
	testkit.Check(t, json.Unmarshal([]byte(expected), &want))
	testkit.Check(t, json.Unmarshal([]byte(puts[1]), &got))
	want["tags"].(map[string]any)[azrest.ExpiresTag] = moved.Expires.Format(time.RFC3339)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the stamp sent\n%v, want\n%v", got, want)
	}
}

func TestAStampNeverBringsAComputeBack(t *testing.T) {
	r := newRig(t)
	r.create("going", stampIn(time.Hour))
	testkit.Check(t, r.DeletePool(t.Context(), compute.Ref{Pool: "going"}))
	testkit.Eventually(t, "the stamp finds it gone", func() bool {
		err := r.StampPool(t.Context(), "going", r.shape, stampIn(2*time.Hour))
		if compute.Refusal(err) == nil {
			t.Fatalf("want a refusal, got %v", err)
		}
		return azrest.Gone(err)
	})
	if r.pool("going").Exists || len(r.sent()) != 1 {
		t.Errorf("the compute was sent %v", r.sent())
	}
}

func TestOnlyASettledComputeIsStampedOrShowsItsDeadline(t *testing.T) {
	stamp := stampIn(time.Hour)
	tags, err := json.Marshal(azrest.Tags(stamp, nil))
	testkit.Check(t, err)
	for state, want := range map[string]struct {
		refusal       compute.Kind
		showsDeadline bool
	}{"Creating": {compute.Busy, false}, "Updating": {compute.Busy, false}, "Deleting": {compute.Busy, true}, "Failed": {compute.Invalid, true}} {
		reply := fmt.Sprintf(`200{"tags":%s,"properties":{"provisioningState":%q}}`, tags, state)
		b := replaying(t, reply, reply)
		if refusal := compute.Refusal(b.StampPool(t.Context(), "p", compute.Shape{}, stampIn(2*time.Hour))); refusal == nil || refusal.Kind != want.refusal {
			t.Errorf("%s: the refusal is %v", state, refusal)
		}
		if p, err := b.Pool(t.Context(), compute.Ref{Pool: "p"}); err != nil || p.Backstop.Equal(stamp.Expires) != want.showsDeadline {
			t.Errorf("%s: %+v, %v", state, p, err)
		}
	}
}

func TestTheDoctorChecksTheLogicAppAndOnlyWarns(t *testing.T) {
	for fault, says := range map[string][]string{
		"":                   {"ok", "ebbsim-backstop is enabled"},
		"no_logic_app":       {"warning", "jobs still run", "azureml-backstop.bicep to the resource group ebbsim with workspaceName=ebbsim"},
		"logic_app_disabled": {"warning", "ebbsim-backstop is Disabled", "enable it"},
	} {
		t.Run(cmp.Or(fault, "healthy"), func(t *testing.T) {
			r := newRig(t)
			if fault != "" {
				r.fault(`{"kind":"` + fault + `"}`)
			}
			checks := r.Doctor(t.Context())
			testkit.Says(t, checks[slices.IndexFunc(checks, func(c job.Check) bool { return c.Name == azrest.BackstopCheck })], says...)
			r.create("works", stampIn(time.Hour))
			r.launch("works", time.Hour)
			testkit.Eventually(t, "a job runs", func() bool { return r.work("works") == compute.Running })
		})
	}
}

func TestTheDoctorGoesByTheLatestRunThatHasEnded(t *testing.T) {
	const (
		running   = `{"properties":{"status":"Running"}}`
		failed    = `{"properties":{"status":"Failed","endTime":"2026-01-01T00:00:00.5779999Z"}}`
		succeeded = `{"properties":{"status":"Succeeded","endTime":"2026-01-01T00:02:00.5779999Z"}}`
	)
	for runs, says := range map[string]string{
		`200{"value":[` + running + "," + succeeded + "," + failed + "]}": "its latest run succeeded",
		`200{"value":[` + running + "," + failed + "]}":                   "ended as Failed",
		`200{"value":[` + running + "]}":                                  "no recent run has ended",
		`403{"error":{"code":"AuthorizationFailed"}}`:                     "the role Reader",
	} {
		testkit.Says(t, replaying(t, `200{"properties":{"state":"Enabled"}}`, runs).checkLogicApp(t.Context()), says)
	}
}
