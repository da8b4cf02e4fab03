package lifecycle

import (
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/billing"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
)

// queuedWorkload is launched first, and Azure brings nodes for it. Nobody knows when that
// will be, so its limits are lengths of time. They may not run while it waits, though it can
// hold some of its nodes then. So its pool has a backstop as well, at which Azure deletes it.
type queuedWorkload struct{ workload }

func (queuedWorkload) takesWorkBeforeNodes(pool *compute.Pool) bool {
	return pool.Exists && !pool.Deleting && pool.Steady && pool.Refusal == nil
}

func (w queuedWorkload) launchFirst() {
	a := w.attempt
	if hasLostNodes(w.seen.Pool) {
		w.endForLostNodes(w.seen.Pool)
		return
	}
	w.setRunLength()
	if a.RunFor <= w.Spec.Grace {
		w.failAtCap("the job could start")
		return
	}
	a.Launched, a.BackstopAsked = w.now, time.Time{}
	if poolHasNone := a.Backstop.IsZero(); poolHasNone {
		a.Backstop = times.RoundUp(w.WaitUntil.Add(w.timeLimit()))
	}
	w.launch()
}

// setRunLength gives the job its max_time, or what its cap pays for if that is less.
func (w queuedWorkload) setRunLength() {
	a := w.attempt
	a.RunFor, a.Limit = w.Spec.MaxTime, job.ReasonMaxTime
	if w.Cap == 0 {
		return
	}
	if paidFor := job.Duration(w.paidTime() - w.LastUpload()); paidFor < a.RunFor {
		a.RunFor, a.Limit = paidFor, w.CapReason
	}
}

// paidTime is how long the cap lets the work keep its nodes. They also bill while
// they boot, and with ebb down nobody measures that.
func (w queuedWorkload) paidTime() time.Duration {
	return billing.StopBy(w.Job, w.now).Sub(w.now) - time.Duration(w.Target().BootTime)
}

// timeLimit is how long Azure lets the work keep its nodes. The agent keeps RunFor exactly, so
// a limit of time allows for Azure counting the wait as well. A limit of money does not.
func (w queuedWorkload) timeLimit() time.Duration {
	least := time.Duration(w.attempt.RunFor) + w.LastUpload()
	if w.runsBare() || w.attempt.Limit != job.ReasonMaxTime {
		return least
	}
	ample := least + time.Duration(w.Spec.MaxWait) + w.headroom()
	if w.Cap == 0 {
		return ample
	}
	return min(ample, max(least, w.paidTime()))
}

func (w queuedWorkload) setTimeLimit(launch *Launch) {
	launch.TimeLimit = w.timeLimit()
	launch.Times.TimeLimit = launch.TimeLimit
}

func (w queuedWorkload) launchAgain() { w.launch() }

func (w queuedWorkload) launchLanded() {
	w.moveTo(rows.Queued)
	w.say("queued on %s, which Azure scales for it", w.attempt.Pool)
}

// firstBackstop counts the cap as if every node billed from now on.
func (w queuedWorkload) firstBackstop() time.Time { return w.withinCap(w.workload.firstBackstop()) }

// takeInBackstop keeps the earlier backstop once the work's own limit runs.
func (w queuedWorkload) takeInBackstop(shown time.Time) {
	if a := w.attempt; a.Started.IsZero() || shown.Before(a.Backstop) {
		a.Backstop = shown
	}
}

func (w queuedWorkload) backstopIsSettled() bool { return !w.agentsLackBackstop() }

// keepBackstop gives back the cap's time that has passed with no node billing. Azure ML takes a
// new backstop only with the whole pool. So it is asked only while there are no nodes to disturb,
// only if the job would otherwise be cut short, and not for a small gain.
func (w queuedWorkload) keepBackstop() {
	w.tellBackstopIfNews()
	a, pool := w.attempt, w.seen.Pool
	poolIsEmpty := pool != nil && pool.Steady && len(pool.Nodes) == 0
	if !w.In(rows.Queued) || !poolIsEmpty || w.backstopIsInDoubt() {
		return
	}
	bootTime := time.Duration(w.Target().BootTime)
	wouldBeCutShort := a.Backstop.Before(w.now.Add(bootTime + w.runLength() + w.LastUpload() + w.Margin()))
	later := times.NoLaterThan(w.workload.firstBackstop(), billing.StopBy(w.Job, w.now))
	if wouldBeCutShort && later.Sub(a.Backstop) >= bootTime/2 {
		w.askForBackstop(later)
	}
}

func (w queuedWorkload) unseenNodes(g gap) (time.Time, bool) {
	a := w.attempt
	if a.Phase == rows.Queued && w.hasRun() {
		held := time.Duration(a.RunFor) + w.bootAndTeardown()
		if w.Cap > 0 { // What is left of a cap is spent again, so the longest last upload and hold count too.
			held += w.LastUpload() + w.headroom()
		}
		return g.lastStretch(held), true
	}
	return g.lastReading, g.mayHideNodes && a.WasLaunched()
}
