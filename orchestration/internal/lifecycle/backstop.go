package lifecycle

import (
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/times"
)

// A backstop is the deadline at which Azure itself removes a job's nodes. Where it is on the
// pool, ebb keeps it ahead of the agents, and tells them of a move once Azure shows it.

// withinCap makes a backstop of a time.
func (d *Decision) withinCap(t time.Time) time.Time {
	return times.NoLaterThan(times.RoundUp(t), d.attempt.StopBy)
}

// soonestOrderlyEnd is the earliest backstop that leaves the nodes the time to hear of it, and to end in good order.
func (d *Decision) soonestOrderlyEnd() time.Time {
	end := d.now.Add(4*d.Margin() + d.LastUpload())
	if d.attempt.Agent.End() == nil {
		return end.Add(time.Duration(d.Spec.Grace))
	}
	return end
}

func (d *Decision) backstopIsInDoubt() bool { return !d.attempt.SetBackstopExpires.IsZero() }

func (d *Decision) agentsLackBackstop() bool {
	a := d.attempt
	return a.Agent != nil && (a.Backstop.After(a.Agent.Told) || d.runToTell() > a.Agent.ToldRun)
}

// runToTell is an extended max_time only once the backstop that Azure shows allows for it.
func (d *Decision) runToTell() job.Duration {
	a := d.attempt
	if a.Extended && !a.Backstop.Before(ownPool{d}.backstopNeeded()) {
		return d.Spec.MaxTime
	}
	return a.Agent.ToldRun
}

func (d *Decision) tellBackstopIfNews() {
	if d.agentsLackBackstop() {
		d.tellBackstop(d.attempt.Backstop)
	}
}

func (d *Decision) tellBackstop(backstop time.Time) {
	news := TellBackstop{Backstop: backstop, Deadline: d.beginTelling()}
	if d.attempt.Extended {
		news.Run = d.runToTell()
	}
	d.do(news)
}

func (e TellBackstop) apply(d *Decision, result Result) {
	if agent := d.attempt.Agent; result.Err == nil {
		agent.Told, agent.ToldRun = e.Backstop, max(agent.ToldRun, e.Run)
		d.confirmExtension()
		if awaitsLowerCap := d.attempt.Extending && d.isGivingBack(); awaitsLowerCap || d.agentsLackAllowance() || d.nodesLackRelayTerms() {
			d.continueNow()
		}
	}
}

func (d *Decision) askForBackstop(backstop time.Time) {
	a := d.attempt
	expires, deadline := d.beginCall()
	a.BackstopAsked, a.SetBackstopExpires = backstop, expires
	a.BackstopTries++
	d.do(SetBackstop{Pool: a.Pool, Backstop: backstop, Deadline: deadline})
}

func (SetBackstop) apply(d *Decision, result Result) {
	a := d.attempt
	d.endCall(result)
	if result.Err == nil {
		a.SetBackstopExpires = time.Time{}
		d.continueNow()
		return
	}
	refusal := compute.Refusal(result.Err)
	if refusal == nil {
		return // It stays in doubt until it shows or expires.
	}
	a.SetBackstopExpires = time.Time{}
	a.BackstopTries--
	if refusal.Kind == compute.Invalid {
		d.note(StepOf(d.Job), "Azure refused the pool's backstop: %v", refusal)
	}
}
