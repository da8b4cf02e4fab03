package prices

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb/ebb/internal/local/boltstore"
	"github.com/ebb/ebb/internal/server/copies"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/store/state"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

func TestPricesComeFromTheAPIThenTheStoreThenTheCatalogue(t *testing.T) {
	link, _ := simkit.Sim(t, azure.Options{Boot: time.Second})
	store, err := boltstore.Open(filepath.Join(t.TempDir(), "state.db"))
	testkit.Check(t, err)
	defer store.Close()
	now, calls, down := time.Date(2026, 12, 25, 0, 0, 0, 0, time.UTC), 0, false
	list := List{Shelf: copies.Shelf{Store: store, Now: func() time.Time { return now }, Log: slog.New(slog.DiscardHandler)},
		Client: testkit.Transport(func(req *http.Request) (*http.Response, error) {
			if calls++; down {
				return nil, errors.New("no route")
			}
			return link.Do(req)
		})}
	windows := false
	expect := func(region, name string, want Price, wantCalls int) {
		t.Helper()
		size, _ := catalog.Resolve(name)
		if got := list.Of(t.Context(), region, size, windows); got != want || calls != wantCalls {
			t.Errorf("%s in %s: %+v after %d calls, want %+v after %d", name, region, got, calls, want, wantCalls)
		}
	}
	inWest := 3.6 * azure.PriceFactor("westus")
	live, unknown := Price{OnDemand: inWest, Spot: inWest * 0.3, Source: "Retail Prices API, 2026-12-25"}, Price{Source: "unknown"}
	expect("westus", "HB120-16rs_v3", live, 2) // past the Windows and low-priority rows, to the second page
	expect("westus", "HB120-16rs_v3", live, 2)
	expect("eastus", "ND96isr_H200_v5", unknown, 3)

	now, down = now.Add(48*time.Hour), true
	expect("westus", "HB120-16rs_v3", live, 4)
	expect("westus", "HB120-16rs_v3", live, 4)
	expect("eastus", "D2s_v3", Price{OnDemand: 0.096, Source: "catalogue of 2026-06-18"}, 5)
	expect("westus", "D2s_v3", unknown, 5)

	windows = true
	expect("eastus", "D2s_v3", unknown, 5)
	if size, _ := catalog.Lookup("HB120-16rs_v3"); list.Of(t.Context(), "westus", size, true).OnDemand < 1.49*inWest {
		t.Error("Windows is priced as Linux")
	}
}

// The API refuses a client for a minute after about ten requests in a second, and a job with target: any would lose its prices.
func TestMoreRegionsTakeNoMoreRequests(t *testing.T) {
	link, _ := simkit.Sim(t, azure.Options{Boot: time.Second})
	calls := 0
	list := newList(t, func(req *http.Request) (*http.Response, error) { calls++; return link.Do(req) })
	size, _ := catalog.Lookup("HB120rs_v3")
	for _, region := range []string{"eastus", "eastus2", "westus2", "westus3", "uksouth", "westeurope", "swedencentral", "japaneast"} {
		vm, disk := list.Of(t.Context(), region, size, false), list.OfCharge(t.Context(), Disk(region, 128))
		if factor := azure.PriceFactor(region); vm.OnDemand != size.HourlyUSD*factor || disk.OnDemand != 19.71*factor/730 {
			t.Errorf("in %s, a VM costs %+v and a disk %+v", region, vm, disk)
		}
	}
	if pagesOfASizeAndADisk := 3; calls != pagesOfASizeAndADisk {
		t.Errorf("%d requests", calls)
	}
}

func TestCallersShareARequestThoughTheFirstGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		list := newList(t, func(req *http.Request) (*http.Response, error) {
			calls.Add(1)
			time.Sleep(time.Second)
			reply := httptest.NewRecorder()
			fmt.Fprintf(reply, `{"Items": [{"armRegionName": "westus", "meterName": %q, "retailPrice": 7,
				"type": "Consumption", "currencyCode": "USD"}]}`, Address("westus").meter)
			return reply.Result(), req.Context().Err()
		})
		first, giveUp := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		callers.Go(func() { list.OfCharge(first, Address("westus")) })
		synctest.Wait()
		for range 7 {
			callers.Go(func() {
				if got := list.OfCharge(t.Context(), Address("westus")); got.OnDemand != 7 {
					t.Errorf("a caller gets %+v", got)
				}
			})
		}
		synctest.Wait()
		giveUp()
		if callers.Wait(); calls.Load() != 1 {
			t.Errorf("%d requests", calls.Load())
		}
	})
}

func newList(t *testing.T, api testkit.Transport) *List {
	store, err := boltstore.Open(filepath.Join(t.TempDir(), "state.db"))
	testkit.Check(t, err)
	t.Cleanup(func() { store.Close() })
	return &List{Client: api, Shelf: copies.Shelf{Store: store, Now: time.Now, Log: slog.New(slog.DiscardHandler)}}
}

func TestACallerWhoGivesUpIsNotTakenForAnOutage(t *testing.T) {
	link, _ := simkit.Sim(t, azure.Options{Boot: time.Second})
	list := newList(t, link.Do)
	size, _ := catalog.Lookup("HB120rs_v3")
	abandoned, giveUp := context.WithCancel(t.Context())
	giveUp()
	list.Of(abandoned, "westus", size, false)
	if got := list.Of(t.Context(), "westus", size, false); got.OnDemand != size.HourlyUSD*azure.PriceFactor("westus") {
		t.Errorf("the next caller gets %+v", got)
	}
}

func TestOtherChargesComeFromTheAPIAndOtherwiseCostNoLess(t *testing.T) {
	link, _ := simkit.Sim(t, azure.Options{Boot: time.Second})
	up := newList(t, link.Do)
	down := List{Shelf: up.Shelf}
	down.Client = testkit.Transport(func(*http.Request) (*http.Response, error) { return nil, errors.New("no route") })
	inWest := azure.PriceFactor("westus3")
	for charge, want := range map[Charge]float64{
		Disk("eastus", 64): 10.207 / 730, Disk("eastus", 65): 19.71 / 730, Disk("westus3", 4095): inWest * 495.5657 / 730,
		Address("westus3"): inWest * 0.005, Balancer(): 0.025,
		Transfer("eastus", "westus3"): 0.02, Transfer("swedencentral", "uksouth"): 0.02, Transfer("swedencentral", "southcentralus"): 0.05,
		Transfer("australiaeast", "eastus"): 0.08, Transfer("southeastasia", "japaneast"): 0.08, Transfer("brazilsouth", "eastus"): 0.16,
	} {
		listed, copied, dated := up.OfCharge(t.Context(), charge), down.OfCharge(t.Context(), charge), charge.Dated()
		if math.Abs(listed.OnDemand/want-1) > 1e-9 || !strings.HasPrefix(listed.Source, "Retail") || copied != listed || dated.OnDemand < want {
			t.Errorf("%+v: listed %+v, copied %+v and dated %+v, want %v", charge, listed, copied, dated, want)
		}
	}
	if got := down.OfCharge(t.Context(), Disk("norwayeast", 30)); got != (Price{OnDemand: 5.28 * 2.25 / 730,
		Source: "catalogue of 2026-09-23"}) {
		t.Errorf("with no API and no copy: %+v", got)
	}
}

func TestAStoredPriceServesWhileTheAPIIsDown(t *testing.T) {
	stored, err := os.ReadFile("testdata/price-v1.json")
	testkit.Check(t, err)
	list := newList(t, func(*http.Request) (*http.Response, error) { return nil, errors.New("no route") })
	_, err = list.Store.Put(t.Context(), state.Row{Partition: "price", Key: "standard_hb120rs_v3", Data: stored})
	testkit.Check(t, err)
	size, _ := catalog.Lookup("HB120rs_v3")
	linux, windows := list.Of(t.Context(), "westus", size, false), list.Of(t.Context(), "westus", size, true)
	if want := (Price{OnDemand: 4, Spot: 1.2, Source: "Retail Prices API, 2027-01-04"}); linux != want || windows.OnDemand != 6 {
		t.Errorf("Linux costs %+v, and Windows %+v", linux, windows)
	}
}
