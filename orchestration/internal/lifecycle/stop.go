package lifecycle

import (
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
	"github.com/ebb/ebb/orchestration/internal/words"
)

// endAttempt is the one way into scale-down, whatever ended the attempt.
func (d *Decision) endAttempt(reason job.Reason, text string) {
	a := d.attempt
	a.Ended, a.Reason, a.Message = d.now, reason, words.Clip(text)
	d.clearTrouble()
	agentsHaveStalled := d.seen.End == nil && a.Agent.End() != nil && !d.stillSending()
	switch {
	case !a.PoolRequested:
		d.closeAttempt()
	case d.wantsHold():
		d.startHolding()
	case d.wantsWarm():
		d.startWarming()
	case a.Began().IsZero() || d.workIsOver() || d.runsBare() || agentsHaveStalled:
		d.tearDown()
	case d.seen.End != nil:
		// The nodes are done, and Azure has yet to record how the work ended.
		d.moveTo(rows.Stopping)
		a.KeepUntil = d.now.Add(d.Margin())
		d.pollSoon()
	default:
		d.stopNodes()
	}
}

// stopNodes gives the job its grace to exit, and its nodes a short time for the last uploads.
func (d *Decision) stopNodes() {
	d.moveTo(rows.Stopping)
	d.attempt.KeepUntil = d.endOfStop()
	d.note(ScaleDown, "telling the nodes to stop")
	d.awaitStop()
}

// endOfStop is when nodes that are asked to stop now must be done.
func (d *Decision) endOfStop() time.Time {
	grace, upload, reason := time.Duration(d.Spec.Grace), d.LastUpload(), d.attempt.Reason
	if gangIsBroken := reason == job.ReasonEvicted || reason == job.ReasonNodeFailed; gangIsBroken {
		grace, upload = 0, d.Margin()
	}
	return times.NoLaterThan(d.now.Add(grace), d.runEndOnNodes()).Add(upload)
}

// runEndOnNodes is later than RunEnd while the agents have yet to hear that money has left their time.
// Until they have, nothing else can spend it and the old cap holds, so it still pays for an orderly end.
func (d *Decision) runEndOnNodes() time.Time {
	a := d.attempt
	moneyHasMoved := d.isGivingBack() || d.nodesLackRelayTerms()
	if !moneyHasMoved || a.Limit == job.ReasonMaxTime {
		return a.RunEnd
	}
	return times.Latest(a.RunEnd, a.Agent.Told.Add(-d.LastUpload()))
}

// workIsOver reports whether the nodes have no more output to give.
func (d *Decision) workIsOver() bool {
	work, pool := d.seen.Work, d.seen.Pool
	// Removing such work a moment early would leave a success on record as canceled.
	recordIsOpen := d.traits().KeepsRecord && work != nil && work.State == compute.Running
	nodesSaySo := d.seen.End != nil && !recordIsOpen
	azureSaysSo := work != nil && (work.Failure != "" || work.State >= compute.Ended)
	noNodesAreLeft := pool != nil && len(pool.Nodes) == 0 && !d.readingMayPredateStart()
	return nodesSaySo || azureSaysSo || noNodesAreLeft
}

// awaitStop lets nodes that are sending go on as long as they make progress.
func (d *Decision) awaitStop() {
	a := d.attempt
	if d.nodesRunOnUnaware() {
		a.KeepUntil = times.Latest(a.KeepUntil, d.endOfStop())
	}
	switch {
	case d.stillSending():
		d.poll(a.Ended, d.sendingEnds())
		if !d.earlierBackstopWouldCutLastSave() {
			d.way().keepBackstop()
		}
	case d.wantsHold():
		d.startHolding()
	case d.workIsOver() || !d.now.Before(a.KeepUntil):
		d.tearDown()
	default:
		d.poll(a.Ended, a.KeepUntil)
		d.do(AskToStop{})
	}
}

// earlierBackstopWouldCutLastSave is true after a stop that began late, while the backstop has yet to be brought forward to StopBy.
func (d *Decision) earlierBackstopWouldCutLastSave() bool {
	timeLeft := d.attempt.StopBy.Sub(d.now)
	return d.isGivingBack() && timeLeft < d.LastUpload()
}

// nodesRunOnUnaware reports whether the agents know nothing yet of the limit that has stopped their job, so that its grace has not begun.
// A max_cost that is being lowered does not wait for them.
func (d *Decision) nodesRunOnUnaware() bool {
	a := d.attempt
	haveNoWord := a.Agent != nil && !a.Agent.AskedToStop && a.Agent.End() == nil && d.seen.End == nil
	return haveNoWord && a.Reason == a.Limit && !a.Extending
}

func (AskToStop) apply(d *Decision, result Result) {
	if agent := d.attempt.Agent; agent != nil && result.Err == nil {
		agent.AskedToStop = true
	}
}
