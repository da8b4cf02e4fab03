package lifecycle

import (
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
)

// ownPool launches on nodes that are ready. Its backstop is on the pool, and is moved as the
// job goes on. Nothing relies on a move until Azure shows it.
type ownPool struct{ *Decision }

func (ownPool) takesWorkBeforeNodes(*compute.Pool) bool { return false }

func (w ownPool) launchFirst()  { w.launchOnGang() }
func (w ownPool) launchAgain()  { w.relaunchOnGang() }
func (w ownPool) launchLanded() { w.startRunning() }

func (w ownPool) gangHasShrunk(pool *compute.Pool) bool {
	return pool.Steady && len(pool.Nodes) < w.Gang()
}

// firstBackstop covers only the wait for nodes: if ebb dies now, nothing would ever run on them.
func (w ownPool) firstBackstop() time.Time {
	giveUp := times.NoLaterThan(w.bootDeadline(), w.WaitUntil)
	return w.withinCap(giveUp.Add(2 * w.Margin()))
}

// secureBackstop goes only by a backstop that was asked for in this phase. Only one request
// is ever in doubt: an old one that landed late could remove nodes under live work.
func (w ownPool) secureBackstop(need time.Time) bool {
	const mostDoublings = 6
	a, shown := w.attempt, w.seen.Pool.Backstop
	if w.backstopIsInDoubt() {
		return false
	}
	if shown.Equal(a.BackstopAsked) && !shown.Before(need) {
		return true
	}
	// The margin is for the time until the next step, and doubles if it proves too short.
	backstop := w.withinCap(need.Add(w.Margin() << min(a.BackstopTries, mostDoublings)))
	if backstop.Equal(shown) {
		a.BackstopAsked = backstop
		return true
	}
	w.askForBackstop(backstop)
	return false
}

func (w ownPool) takeInBackstop(shown time.Time) { w.attempt.Backstop = shown }

func (w ownPool) keepBackstop() {
	if w.topUpAllowance(); w.backstopIsSettled() || w.seen.Status == nil {
		return
	}
	if w.backstopMustComeEarlier() {
		if !w.mustTakeBack() && w.pullInBackstop() && w.agentsLackAllowance() {
			w.do(TellAllowance{*w.agentAllowance(), w.beginTelling()})
		}
		return
	}
	w.tellBackstopIfNews()
	need := w.backstopNeeded()
	if w.attempt.Backstop.Before(need) && !w.backstopIsInDoubt() && w.seen.Pool != nil {
		w.askForBackstop(w.withinCap(need.Add(2 * w.Margin())))
	}
}

// pullInBackstop reports whether Azure shows one that leaves the money for a higher allowance or for the job's family, or that keeps a lower cap.
// The agents hear of an earlier one before Azure does, so that they save the job in time even if ebb dies here.
func (w ownPool) pullInBackstop() (shown bool) {
	a := w.attempt
	switch backstop := w.withinCap(a.Backstop); {
	case w.seen.Pool == nil || w.backstopIsInDoubt():
	case !a.Agent.Told.Equal(backstop):
		w.tellBackstop(backstop)
	case !w.seen.Pool.Backstop.Equal(backstop):
		w.askForBackstop(backstop)
	default:
		return true
	}
	return false
}

// backstopNeeded is the earliest backstop that does not cut into what the agents are doing.
func (w ownPool) backstopNeeded() time.Time {
	a := w.attempt
	// This leaves the time for another step, and for Azure to take the request.
	soon := w.now.Add(pollInterval(w.Poll(), w.now.Sub(a.Began())) + 2*w.Margin())
	need := a.RunEnd.Add(w.LastUpload() + w.headroom())
	switch {
	case a.Phase == rows.Holding:
		need = a.KeepUntil.Add(w.Margin())
	case a.Agent.End() != nil:
		need = soon
	case a.Agent.Preparing():
		need = soon.Add(time.Duration(w.Spec.Grace) + w.LastUpload())
	}
	return times.NoLaterThan(need, a.StopBy)
}

func (w ownPool) backstopIsSettled() bool {
	if w.attempt.Agent == nil {
		return true
	}
	return !w.attempt.Backstop.Before(w.backstopNeeded()) && !w.agentsLackBackstop() && !w.backstopMustComeEarlier()
}

// backstopMustComeEarlier is true while something waits for the money of the nodes' last minutes.
func (w ownPool) backstopMustComeEarlier() bool {
	paysForRelay := w.Cap > 0 && w.nodesLackRelayTerms() && w.In(rows.Running, rows.Holding)
	return w.agentsLackAllowance() || w.isGivingBack() || paysForRelay
}

func (w ownPool) latestBackstop() time.Time { return w.attempt.StopBy }

func (ownPool) longestBill() time.Duration { return 0 }

func (w ownPool) headroom() time.Duration { return time.Duration(w.Spec.HoldOnFailure) }

func (w ownPool) setTimeLimit(launch *Launch) {
	launch.TimeLimit = w.attempt.Backstop.Sub(w.attempt.Launched)
}

func (w ownPool) unseenNodes(g gap) (time.Time, bool) { return g.lastReading, g.mayHideNodes }
