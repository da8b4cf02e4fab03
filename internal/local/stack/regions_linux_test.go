package stack

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/compute/backends"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/server/simlink"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

// world is the real back ends on a simulator, with no engine.
type world struct {
	*Stack
	config.Config
	t    *testing.T
	open backends.Opener
}

func startSim(t *testing.T, text string, regions ...string) (*Stack, error) {
	return Sim(t.Context(), Options{Dir: t.TempDir(), Config: text, Log: slog.New(slog.DiscardHandler),
		Sim: simkit.Conforming(t, azure.Options{Boot: 50 * time.Millisecond, Regions: regions})})
}

func newWorld(t *testing.T, text string, regions ...string) *world {
	t.Parallel()
	s, err := startSim(t, text, regions...)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, s.Close()) })
	s.options.Sim.Regions = nil // An ebb that joins learns them from the simulator.
	c, err := s.joinSim(t.Context())
	testkit.Check(t, err)
	link, err := simlink.New(s.SimURL, s.Key)
	testkit.Check(t, err)
	return &world{s, c, t, backends.Connect(link, link)}
}

func (w *world) on(target string) backends.Backend { return w.open(w.Targets[target]) }

func (w *world) fault(body string) {
	w.t.Helper()
	testkit.Check(w.t, w.AskSim(w.t.Context(), http.MethodPost, "/sim/faults", body, nil))
}

type ledger struct {
	Resources []struct{ Kind, Name, Region string }
	Refusals  map[string]map[string]int
}

func (w *world) ledger() (l ledger) {
	testkit.Check(w.t, w.AskSim(w.t.Context(), http.MethodGet, "/sim/ledger", "", &l))
	return l
}

// t4 is one node of four cores.
func t4() compute.Shape {
	size, _ := catalog.Lookup("NC4as_T4_v3")
	return compute.Shape{Size: size, Nodes: 1}
}

// create returns Azure's refusal of a pool, or nil once the pool is made.
func (w *world) create(b compute.Backend, name string, shape compute.Shape) (refusal *compute.Error) {
	w.t.Helper()
	operation, err := b.CreatePool(w.t.Context(), name, shape, compute.Stamp{Mark: "m", Owner: "o", Expires: time.Now().Add(time.Hour)})
	if refusal = compute.Refusal(err); refusal != nil {
		return refusal
	}
	testkit.Check(w.t, err)
	testkit.Eventually(w.t, name+" is made or refused", func() bool {
		pool, err := b.Pool(w.t.Context(), compute.Ref{Pool: name, Shape: shape, Operation: operation})
		testkit.Check(w.t, err)
		refusal = pool.Refusal
		return refusal != nil || pool.Steady
	})
	return refusal
}

func (w *world) wantRefusal(target, name string, shape compute.Shape, want compute.Kind) {
	w.t.Helper()
	var got compute.Kind
	refusal := w.create(w.on(target), name, shape)
	if refusal != nil {
		got = refusal.Kind
	}
	if got != want {
		w.t.Errorf("%s on %s: got the refusal %v, want %q", name, target, refusal, want)
	}
}

func (w *world) wantQuota(target string, shape compute.Shape, limit, left int) {
	w.t.Helper()
	quotas, err := w.on(target).Quota(w.t.Context(), []compute.Shape{shape})
	if testkit.Check(w.t, err); quotas[0].Limit != limit || quotas[0].Left != left {
		w.t.Errorf("%s reads %+v, want %d of %d left", target, *quotas[0], left, limit)
	}
}

// inTwoRegions runs a test on each back end but those left out, with the targets east and west.
func inTwoRegions(t *testing.T, test func(w *world), leftOut ...string) {
	t.Parallel()
	for backend := range backends.Kinds() {
		if slices.Contains(leftOut, backend) {
			continue
		}
		t.Run(backend, func(t *testing.T) {
			test(newWorld(t, fmt.Sprintf("{targets: {east: {backend: %s}, west: {backend: %[1]s, region: West US 3}}}", backend)))
		})
	}
}

const ample = 1_000_000

func TestALastingQuotaFaultShowsAndHoldsInItsRegionAlone(t *testing.T) {
	inTwoRegions(t, func(w *world) {
		w.fault(`{"kind":"quota","region":"westus3","size":"NC8as_T4_v3","cores":3}`)
		w.wantQuota("west", t4(), 3, 3)
		w.wantQuota("east", t4(), ample, ample)
		spot := t4()
		spot.Spot = true
		w.wantQuota("west", spot, ample, ample)
		w.fault(`{"kind":"quota","region":"westus3","spot":true}`)
		w.wantQuota("west", spot, 0, 0)
		w.wantQuota("west", t4(), 3, 3)
		w.wantRefusal("west", "pool1", t4(), compute.Quota)
		w.wantRefusal("east", "pool2", t4(), "")
		w.wantRefusal("west", "pool3", spot, compute.Quota)
		if got := fmt.Sprint(w.ledger().Refusals); got != "map[eastus:map[capacity:0 quota:0] westus3:map[capacity:0 quota:2]]" {
			w.t.Errorf("refusals: %s", got)
		}
	})
}

func TestNodesUseTheQuotaOfTheirRegionAlone(t *testing.T) {
	inTwoRegions(t, func(w *world) {
		w.fault(`{"kind":"quota","cores":6}`)
		w.wantRefusal("west", "pool1", t4(), "")
		w.wantQuota("west", t4(), 6, 2)
		w.wantQuota("east", t4(), 6, 6)
		for _, r := range w.ledger().Resources {
			if r.Region != "westus3" {
				w.t.Errorf("the ledger has %+v", r)
			}
		}
		w.wantRefusal("west", "pool2", t4(), compute.Quota)
		w.wantRefusal("east", "pool3", t4(), "")
		w.fault(`{"kind":"capacity","region":"eastus"}`)
		w.fault(`{"kind":"quota","size":"NC4as_T4_v3","cores":100}`)
		w.wantRefusal("west", "pool4", t4(), "")
		w.wantRefusal("east", "pool5", t4(), compute.Capacity)
		if got := fmt.Sprint(w.ledger().Refusals); got != "map[eastus:map[capacity:1 quota:0] westus3:map[capacity:0 quota:1]]" {
			w.t.Errorf("refusals: %s", got)
		}
	}, "azureml") // Its nodes come only with work.
}

func TestAQuotaFaultWithACountDoesNotShow(t *testing.T) {
	inTwoRegions(t, func(w *world) {
		w.fault(`{"kind":"quota","region":"westus3","count":1}`)
		w.wantQuota("west", t4(), ample, ample)
		w.wantRefusal("east", "pool1", t4(), "")
		w.wantRefusal("west", "pool2", t4(), compute.Quota)
		w.wantRefusal("west", "pool3", t4(), "")
	})
}

func TestEachRegionHasItsOwnSizesSubnetAndThrottling(t *testing.T) {
	inTwoRegions(t, func(w *world) {
		astray := w.Targets["west"]
		astray.Subnet = azure.Subnet
		testkit.Says(w.t, w.create(w.open(astray), "pool1", t4()), "same region")

		w.fault(`{"kind":"not_on_sale","region":"westus3","size":"NC4as_T4_v3"}`)
		for target, want := range map[string]bool{"east": true, "west": false} {
			offers, err := w.on(target).Offers(w.t.Context())
			testkit.Check(w.t, err)
			onSale := slices.ContainsFunc(slices.Collect(maps.Values(offers)),
				func(o catalog.Offer) bool { return o.Name == t4().Size.Name && o.Restriction == "" })
			if refusal := w.create(w.on(target), "pool"+target, t4()); onSale != want || (refusal == nil) != want {
				w.t.Errorf("%s: on sale is %v, and the refusal is %v", target, onSale, refusal)
			}
			for _, check := range w.on(target).Doctor(w.t.Context()) {
				if check.Status == "failed" {
					w.t.Errorf("%s: %+v", target, check)
				}
			}
		}

		w.fault(`{"kind":"throttle","region":"westus3"}`)
		_, err := w.on("east").List(w.t.Context())
		testkit.Check(w.t, err)
		if _, err = w.on("west").List(w.t.Context()); compute.Refusal(err) == nil || compute.Refusal(err).Kind != compute.Throttled {
			w.t.Errorf("the west answers %v", err)
		}
	})
}

func TestBatchAccountsAreApartEvenWithOneName(t *testing.T) {
	account := func(group string) string {
		return "/subscriptions/s/resourceGroups/" + group + "/providers/Microsoft.Batch/batchAccounts/lab"
	}
	w := newWorld(t, "{targets: {east: {account: "+account("a")+"}, west: {region: westus3, account: "+account("b")+"}, other: {}}}")
	w.fault(`{"kind":"quota","cores":4}`)
	for _, target := range []string{"west", "east", "other"} {
		if found, err := w.on(target).List(t.Context()); err != nil || len(found) > 0 {
			t.Errorf("%s lists %v, %v", target, found, err)
		}
		w.wantRefusal(target, "same", t4(), "")
	}
	astray := w.Targets["west"]
	astray.Region = "swedencentral"
	_, err := w.open(astray).List(t.Context())
	if lookup, is := errors.AsType[*net.DNSError](err); !is || lookup.Name != "lab.swedencentral.batch.azure.com" {
		t.Errorf("another region's host answers %v", err)
	}
	_, err = startSim(t, "{targets: {east: {account: "+account("a")+"}, west: {region: westus3, account: "+account("a")+"}}}")
	testkit.Says(t, err, "targets.west", "cannot be in westus3, since the target east has it in eastus")
}

func TestRegionsAddTheTargetsThatADeploymentWould(t *testing.T) {
	for text, want := range map[string]string{
		"{}": "batch: aks azureml batch batch-swedencentral batch-westus3 vm",
		"{targets: {batch-westus3: {max_nodes: 1}}}":                    "batch: aks azureml batch batch-swedencentral batch-westus3 vm",
		"{targets: {batch: {max_nodes: 1}, a: {region: westeurope}}}":   "batch: a batch batch-swedencentral batch-westus3",
		"{targets: {a: {region: westeurope}, b: {backend: vm}, c: {}}}": "b: a b batch-swedencentral batch-westus3 c",
	} {
		t.Run(text, func(t *testing.T) {
			w := newWorld(t, text, "westus3", "eastus", "swedencentral", "westus3")
			if got := w.DefaultTarget + ": " + strings.Join(slices.Sorted(maps.Keys(w.Targets)), " "); got != want {
				t.Errorf("got %s", got)
			}
			west := w.Targets["batch-westus3"]
			if west.Region != "westus3" || !west.PublicIPs || west.Subnet != "" || (west.MaxNodes == 1) != strings.Contains(text, "max_nodes") {
				t.Errorf("batch-westus3 is %+v", west)
			}
			for name, target := range w.Targets {
				if (len(target.Mounts) > 0) != (target.Region == azure.Region) {
					t.Errorf("%s, in %s, mounts %v", name, target.Region, target.Mounts)
				}
			}
			w.wantRefusal("batch-westus3", "pool", t4(), "")
		})
	}
}

func TestABadFaultIsRefusedWithTheCause(t *testing.T) {
	w := newWorld(t, "", "westus3")
	for body, want := range map[string]string{
		`{"kind":"capacity","region":"westus2"}`:          `westus2\", only in eastus, westus3`,
		`{"kind":"capacity","cores":4}`:                   "only for a quota fault with no count",
		`{"kind":"quota","cores":4,"count":1}`:            "only for a quota fault with no count",
		`{"kind":"quota","cores":-1}`:                     "at least 0",
		`{"kind":"quota","size":"H100"}`:                  "not in the catalogue",
		`{"kind":"quota","size":"D2s_v3","spot":true}`:    "share one quota",
		`{"kind":"quota","regions":["eastus","westus3"]}`: "a fault is {kind, region?",
	} {
		testkit.Says(t, w.AskSim(t.Context(), http.MethodPost, "/sim/faults", body, nil), "400", want)
	}
}
