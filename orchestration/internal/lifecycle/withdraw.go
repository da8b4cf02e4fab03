package lifecycle

import (
	"cmp"
	"slices"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
)

// Azure may start waiting work at any moment, also between the reading that shows it waiting and
// ebb's delete. It may also have started a launch that ebb never heard an answer to. So before ebb
// gives up on either, ebb takes the claim that the head node needs to start the job's code.
// Exactly one of the two gets it: the job runs on, or it never starts.

// withdraw ends the wait once that can cut no run short. Until then it asks for the claim.
func (d *Decision) withdraw(giveUp func()) {
	if d.codeMayRun() {
		d.do(ClaimAttempt{})
		return
	}
	giveUp()
}

// isWithdrawing reports whether this step asks for the claim, whose answer decides what follows.
func (d *Decision) isWithdrawing() bool {
	return slices.Contains(d.Effects, Effect(ClaimAttempt{}))
}

func (d *Decision) codeMayRun() bool {
	if !d.In(rows.Launching, rows.Queued, rows.Running) || d.holdsClaim || !d.now.Before(d.attempt.Backstop) {
		return false
	}
	a, work := d.attempt, d.seen.Work
	if work == nil {
		return true
	}
	if d.In(rows.Launching) {
		// The work was not there, but a launch may have landed since.
		return !d.seenAfter(times.Latest(a.LaunchExpires, a.OldLaunchesExpire))
	}
	// Work that ended well has left an end marker, so that must have been looked for.
	overWithNoResult := d.seen.EndRead && (work.State == compute.Absent || work.State >= compute.Ended)
	// If a node has had the claim for long and the work still waits, Azure has requeued it.
	nodeHasLongHadClaim := !a.Claimed.IsZero() && d.outOfPatience(a.Claimed)
	requeued := nodeHasLongHadClaim && work.State == compute.Waiting
	return !overWithNoResult && !requeued
}

func (ClaimAttempt) apply(d *Decision, result Result) {
	switch {
	case result.Err != nil:
		d.say("waiting: cannot withdraw the work on %s: %v", d.attempt.Pool, result.Err)
	case result.Granted:
		// The step is taken again on the same observation, and this time it may give up.
		d.holdsClaim = true
		d.step()
	case d.In(rows.Launching):
		d.way().launchLanded()
	default:
		// The work has started, as Azure will soon show.
		d.attempt.Claimed = cmp.Or(d.attempt.Claimed, d.now)
	}
}
