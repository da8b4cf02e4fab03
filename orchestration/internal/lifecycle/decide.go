// Package lifecycle decides what happens to a job, and to a named cluster.
//
// It is pure. A row, an observation and the time give a changed row and a list of effects,
// which are plain data. The engine stores the row, performs each effect, and hands its result
// back to Apply. Nothing here reads a clock, a store or a network.
//
// phases.go has the table of an attempt's phases, and testdata has transcripts of the main stories.
package lifecycle

import (
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

// Decision is a job's row while it is being changed.
type Decision struct {
	*rows.Job
	// Effects are to be performed in order, once the row is stored. Apply may add more.
	Effects []Effect
	// News are the lines that were added to the job's history.
	News []job.Event

	// attempt is the one that is open, or that this decision has closed. It is nil between attempts.
	attempt *rows.Attempt
	seen    Observation
	now     time.Time
	// clusterTrouble describes the broken nodes of a cluster, of which seen has only the job's own part.
	clusterTrouble string
	// leaseLapsed means that this decision has canceled the job for that.
	leaseLapsed bool
	// cameLate means that the step was due long ago, as after an outage.
	cameLate bool
	// holdsClaim means that ClaimAttempt has been granted.
	holdsClaim bool
}

// Decide takes a job one step on. It changes the row that it is given.
func Decide(j *rows.Job, seen Observation, now time.Time) *Decision {
	d := newDecision(j, seen, now)
	d.cameLate = now.Sub(j.Due) > j.Margin()
	d.pollSoon()
	d.takeInLease()
	d.takeInFamily()
	if d.attempt != nil {
		d.interpretFacts()
		d.takeInFacts()
		d.catchUp()
	}
	d.step()
	d.tendEntrances()
	d.tellAgainIfDue()
	d.renewAccessIfDue()
	d.keepFamilyTold()
	if d.Due.After(now) {
		d.heedRetryAfter(seen.Err)
	}
	d.notifyIfIdle()
	return d
}

func newDecision(j *rows.Job, seen Observation, now time.Time) *Decision {
	return &Decision{Job: j, attempt: j.Open(), seen: seen, now: now}
}

// At is the time of the decision, or of the latest call whose result it has taken in.
func (d *Decision) At() time.Time { return d.now }

// step ends the job if anything has to, and otherwise does what its phase asks for.
func (d *Decision) step() {
	wasUnderWay := d.attemptIsUnderWay()
	d.interrupt()
	switch {
	case wasUnderWay && !d.attemptIsUnderWay():
		// Ending the attempt has begun its scale-down.
	case d.In(rows.Queued) && d.waitIsOver():
		// The claim that the interruption has asked for decides what follows.
	case d.Open() != nil:
		d.advance()
	case d.State.Final():
		// Only the webhook may still be owed.
	case d.Blocked:
		d.awaitParents()
	case WaitsForTurn(d.Job, d.seen.Family, d.seen.At):
		d.awaitTurn()
	default:
		d.place()
	}
}

// catchUp moves the attempt on as far as Azure has come, so that no deadline is held against
// a phase that is already over.
func (d *Decision) catchUp() {
	if d.In(rows.Booting) {
		d.catchUpWithBoot()
	}
	if d.In(rows.Launching) && d.attempt.WasLaunched() {
		d.catchUpWithLaunch()
	}
	if d.In(rows.Queued) {
		d.catchUpWithQueue()
	}
	if d.In(rows.Running) && d.outcomeOfNodes() == nil && d.endIsUnknown() {
		d.noteTrouble()
	}
}

// advance does what the attempt's phase asks for.
func (d *Decision) advance() {
	switch d.attempt.Phase {
	case rows.Admitting:
		d.admit()
	case rows.Booting:
		d.boot()
	case rows.Launching:
		d.submit()
	case rows.Queued:
		d.awaitStart()
	case rows.Running:
		d.watch()
	case rows.Stopping:
		d.awaitStop()
	case rows.Holding:
		d.keepHolding()
	case rows.Warming:
		d.warmUp()
	case rows.Warm:
		d.stayWarm()
	case rows.Handed:
		d.confirmHandover()
	case rows.Deleting:
		d.cleanUp()
	}
}

// takeInFacts records what holds in every phase: the agents' word, the bill, and which calls landed.
func (d *Decision) takeInFacts() {
	d.takeInStatus()
	d.takeInBeat()
	d.takeInTally()
	d.takeInTraffic()
	d.takeInRelayUse()
	d.takeInSummary()
	d.takeInIndexResults()
	if pool := d.seen.Pool; pool != nil {
		d.takeInLinks(pool.Links)
		d.allowForUnseenPool(pool)
		d.meter(pool)
		d.takeInPool(pool)
	}
	if work := d.seen.Work; work != nil {
		d.takeInLinks(work.Links)
	}
}

func (d *Decision) takeInLinks(links map[string]string) {
	if len(links) > 0 {
		d.attempt.Links = links
	}
}

func (d *Decision) takeInPool(pool *compute.Pool) {
	a := d.attempt
	if pool.Exists {
		a.PoolSeen = true
	}
	if pool.Exists && !pool.Partial {
		a.CreateExpires = time.Time{}
	}
	if pool.Exists && !pool.Backstop.IsZero() {
		d.way().takeInBackstop(pool.Backstop)
	}
	if pool.Backstop.Equal(a.BackstopAsked) || d.seenAfter(a.SetBackstopExpires) {
		a.SetBackstopExpires = time.Time{}
	}
}

// seenAfter reports whether everything was read after the time. A call that expired
// before then has either landed, and shows, or never will.
func (d *Decision) seenAfter(t time.Time) bool { return d.seen.At.After(t) }

func (d *Decision) do(effects ...Effect) { d.Effects = append(d.Effects, effects...) }
