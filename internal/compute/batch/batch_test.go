package batch

import (
	"encoding/json"
	"fmt"
	"net/http"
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
)

const boot = 100 * time.Millisecond

var simTarget = config.Target{
	Own:     config.FieldsOf(&Settings{Account: azure.BatchAccount}),
	Backend: "batch", Region: azure.Region, Subnet: azure.Subnet, Identity: azure.NodeIdentity,
	Mounts: map[string]config.Mount{"data": {NFS: azure.NFSSource}}, Defaults: config.Defaults{Size: "D2s_v3"},
}

// rig is a back end on a simulator that holds every exchange to the schemas.
type rig struct {
	*Backend
	t     *testing.T
	url   string
	blobs blobs.Store

	mu        sync.Mutex
	exchanges []azure.Exchange
}

func newRig(t *testing.T, coreQuota int) *rig {
	t.Parallel()
	r := &rig{t: t}
	link, url := simkit.Sim(t, azure.Options{Boot: boot, CoreQuota: coreQuota, Observe: func(x azure.Exchange) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.exchanges = append(r.exchanges, x)
	}})
	storage, err := account.FromName(azure.StorageAccount, link)
	testkit.Check(t, err)
	storage.Transport = link
	r.blobs, err = azureblob.New(storage, azure.Container)
	testkit.Check(t, err)
	r.Backend, r.url = NewClient(azrest.New(link, link)).For(simTarget), url
	return r
}

func shapeOf(size string, nodes int) compute.Shape {
	s, _ := catalog.Resolve(size)
	return compute.Shape{Size: s, Nodes: nodes}
}

func (r *rig) create(name string, shape compute.Shape) {
	r.t.Helper()
	testkit.Check(r.t, r.Backend.create(r.t.Context(), name, shape, compute.Stamp{Mark: "m", Owner: "o", Expires: time.Now().Add(time.Hour)}))
}

func (r *rig) await(name, what string, done func(compute.Pool) bool) (p compute.Pool) {
	r.t.Helper()
	testkit.Eventually(r.t, what, func() bool {
		var err error
		p, err = r.Pool(r.t.Context(), compute.Ref{Pool: name})
		testkit.Check(r.t, err)
		return done(p)
	})
	return p
}

func has(state compute.NodeState) func(compute.Pool) bool {
	return func(p compute.Pool) bool {
		return slices.ContainsFunc(p.Nodes, func(n compute.Node) bool { return n.State == state })
	}
}

func (r *rig) fault(body string) {
	r.t.Helper()
	req, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.url+"/sim/faults", strings.NewReader(body))
	testkit.Check(r.t, err)
	req.Header.Set("x-functions-key", simkit.SimKey)
	resp, err := http.DefaultClient.Do(req)
	if testkit.Check(r.t, err); resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
		r.t.Fatalf("fault %s: %s", body, resp.Status)
	}
}

func (r *rig) sent(method, path string) azure.Exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.exchanges[slices.IndexFunc(r.exchanges, func(x azure.Exchange) bool { return x.Method == method && strings.Contains(x.URL, path) })]
}

func TestConformance(t *testing.T) {
	for _, nodes := range []int{1, 7} { // seven nodes take two pages
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			r := newRig(t, 0)
			conformance.Compute(t, conformance.RealTime(t, r, Traits, simTarget.Identity, shapeOf("HB120rs_v3", nodes), r.blobs, 50*time.Millisecond))
		})
	}
}

func TestAMisspeltPropertyFailsTheSchemas(t *testing.T) {
	schemas, r := simkit.Schemas(t), newRig(t, 0)
	r.create("p", shapeOf("D2s_v3", 1))
	x := r.sent(http.MethodPut, "/pools/p")
	testkit.Check(t, schemas.Check(x))
	// This is the data plane's spelling, sent to ARM.
	x.Request = []byte(strings.Replace(string(x.Request), "nodeAgentSkuId", "nodeAgentSKUId", 1))
	testkit.Says(t, schemas.Check(x), "nodeAgentSKUId", "not allowed")
}

func TestRefusalsAreSorted(t *testing.T) {
	r := newRig(t, 0)
	for _, kind := range []compute.Kind{compute.Quota, compute.Capacity} {
		r.fault(fmt.Sprintf(`{"kind":%q,"count":1}`, kind))
		r.create(string(kind), shapeOf("D2s_v3", 1))
		if p := r.await(string(kind), "a refusal", func(p compute.Pool) bool { return p.Refusal != nil }); p.Refusal.Kind != kind {
			t.Errorf("%s reads as %+v", kind, p.Refusal)
		}
	}
	bad := shapeOf("D2s_v3", 1)
	bad.OSImage = "canonical:ubuntu-24_04-lts:nonesuch"
	if got := compute.Refusal(r.Backend.create(t.Context(), "bad", bad, compute.Stamp{})); got == nil || got.Kind != compute.Invalid || !strings.Contains(got.Message, "nonesuch") {
		t.Errorf("a bad image reads as %+v", got)
	}
	r.fault(`{"kind":"throttle","count":1}`)
	if _, err := r.Pool(t.Context(), compute.Ref{Pool: "quota"}); compute.Refusal(err).Kind != compute.Throttled || compute.Refusal(err).RetryAfter != time.Second {
		t.Errorf("throttling reads as %+v", err)
	}
	// After these two the call may have worked, so neither is a refusal.
	for _, kind := range []string{"delete_fails", "lost_reply"} {
		r.fault(fmt.Sprintf(`{"kind":%q,"count":1}`, kind))
		if err := r.DeletePool(t.Context(), compute.Ref{Pool: "quota"}); err == nil || compute.Refusal(err) != nil {
			t.Errorf("%s reads as %#v", kind, err)
		}
	}
}

func TestQuotaCountsWhatOtherPoolsUse(t *testing.T) {
	r := newRig(t, 300)
	r.create("other", shapeOf("HB120rs_v3", 1))
	spot := shapeOf("HB120rs_v3", 1)
	spot.Spot = true
	quotas, err := r.Quota(t.Context(), []compute.Shape{shapeOf("HB120-16rs_v3", 2), spot, shapeOf("ZZ9_v1", 1)})
	testkit.Check(t, err)
	got, _ := json.Marshal(quotas)
	want := `[{"family":"standardHBv3Family","need":240,"limit":300,"left":180},{"family":"lowPriorityCoreQuota","need":120,"limit":300,"left":300},null]`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestDoctorGivesTheFix(t *testing.T) {
	r := newRig(t, 1)
	testkit.Says(t, r.Doctor(t.Context()), "Azure grants no more quota for this series")
	r.target.Defaults.Size = "Standard_D2ds_v5"
	r.target.Subnet += "-closed"
	r.target.Defaults.OSImage = "canonical:ubuntu-24_04-lts:nonesuch"
	var failures []string
	for _, check := range r.Doctor(t.Context()) {
		if check.Status != "ok" {
			failures = append(failures, check.Name+": "+check.Fix)
		}
	}
	if testkit.Says(t, failures, "quota: ask for more", "image: set the target's", "outbound access: attach a NAT gateway"); len(failures) != 3 {
		t.Errorf("failures: %q", failures)
	}
	elsewhere := simTarget
	elsewhere.Region = "westus"
	testkit.Says(t, r.For(elsewhere).Doctor(t.Context()), "set the target's region to eastus")

	denied := answering(t, func(*http.Request) (int, string) {
		return http.StatusOK, `{"value":[{"actions":["Microsoft.Batch/*"],"notActions":["*/write"]}]}`
	})
	testkit.Says(t, denied.arm.CheckRole(t.Context(), "/scope", "Microsoft.Batch/batchAccounts/pools/write", "R"), "failed", "the role R on /scope")
}
