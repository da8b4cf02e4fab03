package lifecycle

import (
	"time"

	"github.com/ebb/ebb/internal/compute"
)

// way is one of the three ways to run work. Each owns its launch, its backstop and its metering:
//
//   - ownPool: ebb makes a pool, and then launches on it (Batch, VMs).
//   - workload: ebb hands Azure a workload whose limit is the backstop (AKS). Its variant
//     queuedWorkload is handed over first, and Azure then brings the nodes (Azure ML).
//   - clusterWork: the work joins a named cluster.
type way interface {
	// takesWorkBeforeNodes reports whether the work can be launched on the pool as it is, with no nodes.
	takesWorkBeforeNodes(*compute.Pool) bool
	// launchFirst launches the work once all is ready for it.
	launchFirst()
	// launchAgain follows a launch that has not landed.
	launchAgain()
	// launchLanded moves the attempt on from launching.
	launchLanded()
	// gangHasShrunk reports whether the pool of running work has too few nodes.
	gangHasShrunk(*compute.Pool) bool

	// firstBackstop is the one with which the pool is created.
	firstBackstop() time.Time
	// secureBackstop reports whether the backstop covers the time. If not, it sees to that.
	secureBackstop(need time.Time) (covered bool)
	// takeInBackstop records the backstop that Azure shows on the pool.
	takeInBackstop(shown time.Time)
	// keepBackstop moves the backstop of launched work as needed, and tells its agents.
	keepBackstop()
	// backstopIsSettled reports whether running work needs nothing asked of Azure or told to its agents.
	backstopIsSettled() bool
	// latestBackstop is as far as the backstop of launched work can go, or zero if it has no bound.
	latestBackstop() time.Time
	// longestBill is as long as the limits of time let the nodes bill, or zero if the backstop can be moved.
	longestBill() time.Duration
	// headroom is what the backstop allows beyond the run: for a hold and, if it cannot be moved, for fetching and sending.
	headroom() time.Duration
	// extend makes the attempt go by limits that have just been raised, or says why it cannot.
	extend(moreUSD float64, moreTime bool) error
	// earliestStopBy is how far a lower cap can bring the attempt's StopBy forward. why says what the money until then is for.
	earliestStopBy() (_ time.Time, why string)
	// keepShare has a job with kin draw on its family's cap, or give back.
	keepShare()
	// holdCostsUntil is how long the nodes of a held job must stay paid for.
	holdCostsUntil() time.Time
	// backstopIsWithinCap reports whether Azure is known to hold the attempt to the job's Cap, which may have fallen.
	backstopIsWithinCap() bool
	// endsByStopBy reports whether running work ends in time for a StopBy that has come earlier, even if ebb dies now.
	endsByStopBy() bool
	// setTimeLimit sets how long the work of a launch may run.
	setTimeLimit(*Launch)

	// unseenNodes reports whether nodes may have come and gone in the gap and, if so, since when to count them.
	unseenNodes(gap) (since time.Time, billed bool)
}

func (d *Decision) way() way {
	switch {
	case d.OnCluster():
		return clusterWork{queuedWorkload{workload{d}}}
	case d.traits().Way == compute.QueuedWorkload:
		return queuedWorkload{workload{d}}
	case d.traits().Way == compute.Workload:
		return workload{d}
	default:
		return ownPool{d}
	}
}

func (d *Decision) traits() compute.Traits {
	return d.seen.Kinds[d.Targets.Named(d.CandidateOf(d.attempt).Target).Backend]
}

// runsBare reports whether an image's entrypoint runs with no agent around it.
func (d *Decision) runsBare() bool {
	return d.traits().Contained() && d.Spec.Run == "" && d.attempt.Agent == nil
}
