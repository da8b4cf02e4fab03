package lifecycle

import (
	"errors"
	"fmt"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
)

// catchUpWithLaunch moves on once Azure, or the nodes, show that a launch has landed.
func (d *Decision) catchUpWithLaunch() {
	a, work := d.attempt, d.seen.Work
	workExists := work != nil && work.State > compute.Empty
	switch {
	case workExists || d.seen.End != nil:
		d.way().launchLanded()
	case a.Agent != nil && !a.RunEnd.IsZero():
		// The agents start the clock, so the wait for the launch is not the job's time.
		d.setRunEnd(d.now)
	}
}

// submit gets the work launched, exactly once.
func (d *Decision) submit() {
	a := d.attempt
	switch {
	case !a.WasLaunched():
		a.OwnStorage = true // An earlier release may have opened it.
		if startsAlone := d.Unwrapped && d.traits().Contained(); !startsAlone {
			a.Agent = &rows.Agent{Watchable: true, Saves: true, TakesSessions: true, TakesOrders: d.Number != 0}
		}
		d.way().launchFirst()
	case d.outOfPatience(a.Launched):
		d.withdraw(func() { d.nodeFailed("the work could not be launched; last: " + d.Message) })
	case d.seen.Work != nil && !a.OwnStorage:
		d.nodeFailed("ebb was upgraded in the middle of the launch")
	case d.now.Before(a.LaunchCallEnds):
		// Two launches at once could each find no work there, and a VM would run both.
	case d.seen.Work != nil:
		d.way().launchAgain()
	}
}

// launchOnGang launches on nodes that are ready, once the backstop covers the run.
func (d *Decision) launchOnGang() {
	a, pool := d.attempt, d.seen.Pool
	d.setRunEnd(d.now)
	if !d.now.Before(d.sigtermAt()) {
		d.failAtCap("the job could start")
		return
	}
	if hasLostNodes(pool) {
		d.endForLostNodes(pool)
		return
	}
	covered := false
	if pool != nil && d.gangIsReady(pool) {
		covered = d.secureBackstopForRun()
	}
	switch {
	case covered:
		a.Launched = d.now
		d.clearTrouble()
		d.launch()
	case d.outOfPatience(a.Ready):
		d.Effects = nil // The pool is about to go, so its backstop no longer matters.
		d.nodeFailed("the pool's backstop could not be set and read back")
	}
}

// relaunchOnGang follows a launch whose result is unknown, or that was put off.
func (d *Decision) relaunchOnGang() {
	switch {
	case d.attempt.Agent == nil:
		// Its time counts from the first launch, so the backstop still covers it.
		d.launch()
	case d.seen.Pool != nil:
		if covered := d.secureBackstopForRun(); covered {
			d.launch()
		}
	}
}

func (d *Decision) secureBackstopForRun() (covered bool) {
	return d.way().secureBackstop(d.attempt.RunEnd.Add(d.LastUpload() + d.way().headroom()))
}

func (d *Decision) launch() {
	a := d.attempt
	if a.Agent != nil && a.Agent.Told.IsZero() {
		a.Agent.Told, a.Agent.ToldRun, a.Traffic.Told = a.Backstop, d.Spec.MaxTime, a.Traffic.Allowance
	}
	a.BackstopTries = 0 // The backstop's margin was enough.
	expires, deadline := d.beginCall()
	a.OldLaunchesExpire = times.Latest(a.OldLaunchesExpire, a.LaunchExpires)
	a.LaunchExpires, a.LaunchCallEnds = expires, deadline
	launch := Launch{Backstop: a.Backstop, Deadline: deadline, Bare: d.runsBare(), Times: d.agentTimes(), OnFailure: d.agentHold()}
	launch.Allowance = d.agentAllowance()
	d.way().setTimeLimit(&launch)
	d.do(launch)
}

// ErrNoSecret ends a job, since another launch would lack the secret too.
var ErrNoSecret = errors.New("a secret cannot be had")

func (Launch) apply(d *Decision, result Result) {
	d.endCall(result)
	d.attempt.LaunchCallEnds = time.Time{}
	d.takeInSignatures(result)
	refusal := compute.Refusal(result.Err)
	if resultIsKnown := result.Err == nil || refusal != nil || result.NotSent; resultIsKnown {
		d.attempt.LaunchExpires = time.Time{}
	}
	switch {
	case result.Err == nil:
		d.way().launchLanded()
	case errors.Is(result.Err, ErrNoSecret):
		d.fail(job.ReasonSetupFailed, "%v", result.Err)
	case refusal != nil && refusal.Kind == compute.Invalid:
		d.fail(job.ReasonRejected, "Azure rejected the work (%v)", refusal)
	default:
		d.say("waiting to launch: %v", result.Err)
	}
}

func (d *Decision) startRunning() {
	a := d.attempt
	d.Message = fmt.Sprintf("running on %s", d.CandidateOf(a))
	d.note(Submit, "launched on pool %s; Azure itself removes the nodes at %s", a.Pool, a.Backstop.Format(time.RFC3339))
	d.moveTo(rows.Running)
	a.Landed = d.now
	d.State = job.Running
	if isSlurmJob := d.Number != 0; isSlurmJob {
		d.do(WakeChildren{}) // Some may wait only for its start.
	}
	d.takeInStatus()
}
