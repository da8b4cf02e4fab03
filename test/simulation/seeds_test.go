package simulation

import (
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebb/ebb/job"
)

var (
	seeds  = flag.Uint64("seeds", 1500, "how many seeds to run")
	from   = flag.Uint64("from", 1, "the first seed to run; 0 picks one at random")
	replay = flag.Uint64("replay", 0, "run only this seed, and print the engine's log")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(2000) // A world keeps little, and makes much garbage.
	m.Run()
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	if *replay > 0 {
		w := storm(*replay, slog.New(slog.NewTextHandler(t.Output(), nil)))
		for _, j := range w.checks.outcomes {
			for _, e := range j.Events {
				t.Logf("%s %v %s: %s", j.ID, e.Time.Sub(epoch).Round(time.Second), e.Step, e.Message)
			}
		}
		for _, row := range w.store.rows["family"] {
			t.Logf("family %s: %s", row.Key, row.Data)
		}
		t.Logf("calls: %v", w.calls)
		report(t, *replay, w)
		return
	}
	if *from == 0 {
		*from = 1 + rand.Uint64N(1<<40)
		t.Logf("starting at seed %d", *from)
	}
	var next atomic.Uint64
	next.Store(*from - 1)
	last := *from + *seeds - 1
	var running sync.WaitGroup
	var mu sync.Mutex
	seen, failures := map[string]int{}, 0
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for seed := next.Add(1); seed <= last; seed = next.Add(1) {
				w := storm(seed, nil)
				mu.Lock()
				tally(seen, settingOf(seed), w)
				if report(t, seed, w) {
					if failures++; failures == 100 {
						next.Store(last)
					}
				}
				mu.Unlock()
			}
		})
	}
	running.Wait()
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%-30s %d", name, seen[name])
	}
	// Promises that were never put to the test would hold for nothing.
	const enoughSeeds = 200
	for _, name := range []string{
		"children that succeeded", "stops at a family's cap", "Requeued",
		"succeeded on batch", "succeeded on vm", "succeeded on aks", "succeeded on azureml", "succeeded on aks cluster", "succeeded on azureml cluster",
		"Canceled", "ExitCode", "MaxTime", "MaxCost", "MaxWait", "Capacity", "Evicted", "NodeFailed", "DependencyFailed", "Internal",
		"warm take-overs", "withdrawals", "bills near the cap", "jobs in another region", "billed transfers", "stops for transfers", "billed sessions",
	} {
		if seen[name] == 0 && *seeds >= enoughSeeds && !t.Failed() {
			t.Errorf("no seed led to %s", name)
		}
	}
}

// Each of these has once broken a promise.
func TestSeedsThatWereRare(t *testing.T) {
	for _, seed := range []uint64{220889122290, 473814492779, 473814632693, 473815396799, 980279675848, 980279695313, 980279719207, 980279918751} {
		report(t, seed, storm(seed, nil))
	}
}

func tally(seen map[string]int, s setting, w *world) {
	place := s.backend
	if s.cluster {
		place += " cluster"
	}
	seen["seeds"]++
	seen["seeds on "+place]++
	seen["withdrawals"] += w.calls["put blob once"]
	for _, j := range w.checks.outcomes {
		seen["jobs"]++
		if j.State == job.Succeeded {
			seen["succeeded"]++
			seen["succeeded on "+place]++
		}
		if limit := float64(j.Spec.MaxCost); limit > 0 && w.cloud.bill[j.ID] > 0.6*limit {
			seen["bills near the cap"]++
		}
		if slices.ContainsFunc(j.Attempts, func(a job.Attempt) bool { return a.RelayUSD > 0 }) {
			seen["billed sessions"]++
		}
		if w.cloud.transferBill[j.ID] > 0 {
			seen["billed transfers"]++
		}
		if strings.Contains(j.Message, "its transfers") {
			seen["stops for transfers"]++
		}
		if w.cloud.regions[j.Target] != nil && w.cloud.bill[j.ID] > 0 {
			seen["jobs in another region"]++
		}
		if j.Parent != "" && j.State == job.Succeeded {
			seen["children that succeeded"]++
		}
		if strings.Contains(j.Message, "family's cap") {
			seen["stops at a family's cap"]++
		}
		reasons := map[job.Reason]bool{j.Reason: true}
		for _, a := range j.Attempts {
			if reasons[a.Reason] = true; a.WarmFrom != "" {
				seen["warm take-overs"]++
			}
		}
		for reason := range reasons {
			if reason != "" {
				seen[string(reason)]++
			}
		}
	}
}

func report(t *testing.T, seed uint64, w *world) bool {
	printTrace(fmt.Sprint("seed ", seed), w)
	if len(w.checks.broken) > 0 {
		t.Errorf("seed %d (see it with -replay %d):\n%s", seed, seed, strings.Join(w.checks.broken[:min(3, len(w.checks.broken))], "\n"))
	}
	return len(w.checks.broken) > 0
}
