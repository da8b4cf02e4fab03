package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/spec/slurm"
	"github.com/ebb/ebb/orchestration/internal/billing"
	"github.com/ebb/ebb/orchestration/internal/family"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
	"github.com/ebb/ebb/orchestration/internal/words"
)

// A job with kin has as its Cap only what it has drawn from its family. Where the backstop can be moved, that is enough for
// some time ahead: much while the family has money to spare, and the lead while it has not. Elsewhere it is the attempt's worst case.

// lead is how far ahead a job wants its code paid for. It asks for more halfway, so it outlasts an outage of half that.
func lead(j *rows.Job, c *rows.Candidate) time.Duration {
	const margins = 40
	signal, _ := slurm.ParseSignal(j.Spec.Slurm.Signal) // With none, it is zero. The nodes send it ahead of any limit.
	return margins*rows.Margin(j.Targets.Named(c.Target)) + 2*signal.Before
}

// spent is all that the job's attempts have taken of its cap.
func (d *Decision) spent() float64 { return d.Cap - billing.CapLeft(d.Job, d.now) }

// fairShare leaves as much for each of the family's other jobs, and for one that has yet to come.
func (d *Decision) fairShare() float64 {
	f := d.seen.Family
	if family.IsOverdrawn(f) {
		return 0
	}
	return (family.Free(f) + max(billing.CapLeft(d.Job, d.now), 0)) / float64(len(f.Shares)+1)
}

// withinOwnCap holds a child to its own max_cost, if it has one.
func (d *Decision) withinOwnCap(usd float64) float64 {
	return min(usd, cmp.Or(float64(d.Spec.MaxCost), usd))
}

// capLeft is what another attempt could have at best.
func (d *Decision) capLeft() float64 {
	if d.Kin == nil {
		return billing.CapLeft(d.Job, d.now)
	}
	return d.withinOwnCap(family.MostFor(d.seen.Family, d.ID, d.now)) - d.spent()
}

// drawToStart asks for the turn and the money for an attempt, unless the job has both. offer is a warm pool for it, or nil.
func (d *Decision) drawToStart(c *rows.Candidate, offer *rows.Job) (asked bool) {
	share, _ := d.share()
	least, use := billing.LeastCap(d.Job, c), rows.BootsNodes
	if offer != nil {
		use = rows.RunsOnNodes
	}
	if d.Kin == nil || (share.Use == use && billing.CapLeft(d.Job, d.now) >= least) {
		return false
	}
	usual := billing.FullCapOn(d.Job, c)
	wanted := usual
	if d.seen.Kinds[d.Targets.Named(c.Target).Backend].Way == compute.OwnPool && !d.OnCluster() {
		usual = least + billing.CapFor(lead(d.Job, c), c)
		wanted = max(usual, min(d.fairShare(), wanted))
	}
	d.Cap = min(d.Cap, d.spent())
	claim := d.claim(d.standing())
	claim.Spent = claim.USD
	claim.USD, claim.Least, claim.Starts = d.withinOwnCap(d.spent()+wanted), d.withinOwnCap(d.spent()+usual), true
	if claim.Use = use; d.mustMakeDo() {
		claim.Least = d.spent() + least
	}
	d.Effects = []Effect{ClaimShare{claim}}
	return true
}

// mustMakeDo reports whether no more money is about to come free: the other children wait or have none, and the first job has had the time to give back.
func (d *Decision) mustMakeDo() bool {
	for id, other := range d.seen.Family.Shares {
		if id != d.ID && id != d.Kin.Family && other.Use != rows.WantsNodes && other.USD > other.Cost {
			return false
		}
	}
	share, _ := d.share()
	isNext := slices.Index(family.Waiting(d.seen.Family), d.ID) == 0
	return isNext && d.now.Sub(share.Since) > 4*d.Margin()
}

func (e ClaimShare) apply(d *Decision, result Result) {
	switch {
	case result.Err != nil || e.Least == 0:
	case e.Starts && result.Drawn == 0:
		d.waitForFamily("waiting for its turn, or for its family's other jobs to leave it enough of " + words.Dollars(d.Kin.Cap))
	case e.Starts:
		d.Cap = result.Drawn
		d.continueNow()
	default:
		d.Kin.Short = e.Short && result.Drawn < e.USD
		if result.Drawn > d.Cap && d.Open() != nil {
			ownPool{d}.addMoney(result.Drawn - d.Cap)
			d.Cap, d.attempt.Extended = result.Drawn, d.attempt.WasLaunched()
			d.continueNow()
		}
	}
}

// keepShare has the job's cap follow what it needs.
func (d *Decision) keepShare() {
	switch a := d.Open(); {
	case a == nil:
		d.Cap = min(d.Cap, d.spent())
	case a.StopBy.IsZero():
	case d.In(rows.Booting, rows.Launching, rows.Running, rows.Stopping):
		d.way().keepShare()
	case d.In(rows.Holding):
		d.giveBackBeyond(d.way().holdCostsUntil())
	case d.In(rows.Warm): // The job that is to take the pool may need the money to start.
		d.giveBackBeyond(times.Latest(a.Backstop, a.KeepUntil.Add(d.Margin())))
	}
}

// giveBackBeyond leaves the family the money for the nodes' time after t.
func (d *Decision) giveBackBeyond(t time.Time) {
	if spare := d.attempt.StopBy.Sub(t); spare > d.Margin() {
		d.stopSoonerBy(spare.Truncate(time.Second))
	}
}

// holdCostsUntil leaves a little over for somebody who enters the nodes.
func (w ownPool) holdCostsUntil() time.Time {
	return w.attempt.KeepUntil.Add(lead(w.Job, w.CandidateOf(w.attempt)))
}

func (w workload) holdCostsUntil() time.Time { return w.latestEndOfWork() }

// keepShare draws more once the job has less than half of the time that it wants, and gives back once it has over twice that.
func (w ownPool) keepShare() {
	a, c := w.attempt, w.CandidateOf(w.attempt)
	wanted, has := w.timeWanted(), w.timeInHand()

	claim := w.claim(w.standing())
	claim.USD = w.withinOwnCap(w.Cap + billing.CapFor(wanted-has, c))
	claim.Least = w.leastDraw()
	claim.Short = has < lead(w.Job, c)/2

	isInTime := a.StopBy.After(w.now) || w.isGivingBack()
	mayDraw := w.ownCapAllowsMore() && isInTime
	w.Kin.Short = w.Kin.Short && claim.Short && mayDraw
	w.Kin.TopsUp, w.Kin.Most = mayDraw && !w.Kin.Short, w.spent()+w.capLeft()

	agentsRun, codeHasEnded := a.Agent != nil && w.In(rows.Running), a.Agent.End() != nil
	runsOrSends := agentsRun || codeHasEnded
	switch {
	case has < wanted/2 && mayDraw:
		w.do(ClaimShare{claim})
	case has > 2*wanted && runsOrSends:
		w.stopSoonerBy((has - wanted).Truncate(time.Second))
		w.setRunEnd(cmp.Or(a.Agent.Started, w.now))
		w.pollSoon()
	}
}

// timeWanted is what the job's fair share pays for, as far as the job can still use it, and never less than the lead.
func (w ownPool) timeWanted() time.Duration {
	a, c := w.attempt, w.CandidateOf(w.attempt)
	toRun := time.Duration(w.Spec.MaxTime + max(w.Spec.HoldOnFailure, w.Spec.KeepWarm))
	if a.Agent != nil && !a.Agent.Started.IsZero() {
		toRun -= w.now.Sub(a.Agent.Started)
	}
	least := lead(w.Job, c)
	return max(least, min(billing.PaidFor(w.fairShare(), c), toRun+least))
}

// backstopIsWithinCap goes only by this step's reading, with no request in doubt.
func (w ownPool) backstopIsWithinCap() bool {
	pool := w.seen.Pool
	return pool != nil && !w.backstopIsInDoubt() && !pool.Backstop.After(w.attempt.StopBy)
}

// latestEndOfWork is when its own limit has surely ended running work. That limit may allow for a wait, and
// a launch that has landed late ends as much later.
func (w workload) latestEndOfWork() time.Time {
	return w.attempt.Backstop.Add(time.Duration(w.Spec.MaxWait) + 2*w.Patience())
}

// keepShare gives back what the work's own limit will never let it spend.
func (w workload) keepShare() {
	if w.In(rows.Running) {
		w.giveBackBeyond(w.latestEndOfWork())
	}
}

func (workload) backstopIsWithinCap() bool { return true }

func (d *Decision) stopSoonerBy(span time.Duration) {
	d.attempt.StopBy = d.attempt.StopBy.Add(-span)
	d.Cap -= billing.CapRate(d.CandidateOf(d.attempt)) * span.Hours()
}

// isGivingBack reports whether Azure or the agents have yet to hear that the job keeps less than it had.
func (d *Decision) isGivingBack() bool {
	a := d.attempt
	_, canMove := d.way().(ownPool)
	return canMove && a.Agent != nil && !a.StopBy.IsZero() && times.Latest(a.Backstop, a.Agent.Told).After(a.StopBy)
}

// mustTakeBack is true if the job needs that money again, and can expect it from its share or its family.
// What a lower max_cost has taken is not to be had again.
func (d *Decision) mustTakeBack() bool {
	if d.Kin == nil || d.Kin.Short || !d.isGivingBack() || d.In(rows.Holding) {
		return false
	}
	return d.ownCapAllowsMore() && d.timeInHand() < lead(d.Job, d.CandidateOf(d.attempt))/2
}

// leastDraw is the job's Cap after the smallest draw that is worth its while.
func (d *Decision) leastDraw() float64 {
	return d.Cap + billing.CapFor(d.Margin(), d.CandidateOf(d.attempt))
}

func (d *Decision) ownCapAllowsMore() bool {
	return d.withinOwnCap(d.leastDraw()) == d.leastDraw()
}

// timeInHand is how long the job's code can run on what it has drawn.
func (d *Decision) timeInHand() time.Duration {
	return d.attempt.StopBy.Sub(d.now) - time.Duration(d.Spec.Grace) - d.LastUpload()
}
