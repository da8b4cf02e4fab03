package lifecycle

import (
	"fmt"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/orchestration/internal/billing"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
	"github.com/ebb/ebb/orchestration/internal/words"
)

// catchUpWithBoot moves on to launching once the pool can take the work.
func (d *Decision) catchUpWithBoot() {
	a, pool := d.attempt, d.seen.Pool
	switch {
	case pool == nil:
	case d.way().takesWorkBeforeNodes(pool) && !d.waitIsOver():
		d.moveTo(rows.Launching)
		a.Ready = d.now
	case pool.Steady && d.gangIsReady(pool) && !times.Reached(a.StopBy, d.now):
		d.gangReady()
	}
}

// boot gets the pool made, and waits until it can take the work.
func (d *Decision) boot() {
	a, pool := d.attempt, d.seen.Pool
	switch {
	case !a.PoolRequested:
		d.createPool()
	case pool == nil:
		d.say("waiting: cannot read pool %s: %v", a.Pool, d.seen.Err)
		d.poll(a.Opened, d.WaitUntil, a.StopBy)
	case d.poolIsIncomplete(pool) && d.seenAfter(a.CreateExpires):
		d.createPool()
	case d.poolIsIncomplete(pool):
		// The create may still land, and a second one could land after teardown.
	case hasLostNodes(pool):
		d.endForLostNodes(pool)
	case pool.Refusal != nil:
		d.refused(pool.Refusal)
	default:
		d.awaitGang(pool)
	}
}

// poolIsIncomplete reports whether the pool, or a part of it, may yet have to be asked for.
func (d *Decision) poolIsIncomplete(pool *compute.Pool) bool {
	neverShown := !pool.Exists && !d.attempt.PoolSeen
	lacksParts := pool.Partial && pool.Refusal == nil
	return neverShown || lacksParts
}

func (d *Decision) createPool() {
	a := d.attempt
	if !a.PoolSeen {
		a.Opened = d.now
	}
	a.StopBy = billing.StopBy(d.Job, d.now)
	a.BackstopAsked = d.way().firstBackstop()
	expires, deadline := d.beginCall()
	a.PoolRequested, a.CreateExpires = true, expires
	d.say("creating pool %s: %s", a.Pool, d.CandidateOf(a))
	d.do(CreatePool{Pool: a.Pool, Backstop: a.BackstopAsked, Deadline: deadline})
}

func (CreatePool) apply(d *Decision, result Result) {
	a := d.attempt
	d.endCall(result)
	a.Operation = result.Operation
	if result.Err == nil {
		a.CreateExpires, a.PoolSeen = time.Time{}, true
		return
	}
	refusal := compute.Refusal(result.Err)
	if refusal == nil {
		d.say("waiting: no answer to the request for pool %s: %v", a.Pool, result.Err)
		return
	}
	// A refusal has made nothing, so there is a pool only if an earlier request made one.
	a.CreateExpires, a.PoolRequested = time.Time{}, a.PoolSeen
	if refusal.Passes() {
		d.say("waiting: Azure cannot make a pool now (%v)", refusal)
		d.pollUntilMaxWait()
		d.heedRetryAfter(refusal)
		return
	}
	d.refused(refusal)
}

// bootDeadline bounds the time for which part of a gang bills while it waits for the rest.
// Azure documents no timeout for a node that is starting.
func (d *Decision) bootDeadline() time.Time {
	return times.Latest(d.attempt.Opened, d.attempt.Prepared).Add(d.slowestBoot())
}

// slowestBoot allows a node several times the target's usual boot before it counts as stuck.
func (d *Decision) slowestBoot() time.Duration {
	return 4*time.Duration(d.Target().BootTime) + d.Patience()
}

func (d *Decision) awaitGang(pool *compute.Pool) {
	a := d.attempt
	giveUp := times.NoLaterThan(d.bootDeadline(), a.StopBy)
	late := !d.now.Before(giveUp)
	short := len(pool.Nodes) < d.Gang()
	stalled := short && pool.Steady
	if stalled {
		d.noteTrouble()
	} else {
		d.clearTrouble()
	}
	switch {
	case short && late, stalled && d.outOfPatience(a.TroubleSince):
		d.refused(noProgress("the pool stayed at %d of %d nodes", len(pool.Nodes), d.Gang()))
	case late:
		d.nodeFailed(fmt.Sprintf("only %d of %d nodes became ready", pool.Count(compute.Ready), d.Gang()))
	default:
		if !short {
			d.Obstacle = ""
		}
		d.poll(a.Opened, d.WaitUntil, giveUp)
	}
}

func (d *Decision) gangReady() {
	a := d.attempt
	d.moveTo(rows.Launching)
	d.clearTrouble()
	a.Ready, a.BackstopAsked = d.now, time.Time{}
	a.StopBy = billing.StopBy(d.Job, d.now)
	d.Obstacle, d.Message = "", words.Plural(d.Gang(), "node")+" ready"
	d.note(Provision, "%s", d.Message)
}
