package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/orchestration/internal/billing"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
	"github.com/ebb/ebb/orchestration/internal/words"
)

// A request to enter a node only adds an entrance to the row. The job's steps make it, pay for it, and tell the node its terms.
// An entrance with no listener costs nothing, so one whose create lands late, or whose delete fails, can be left to the sweep.

// These effects are about the entrance of the node with that rank.
type (
	// CreateEntrance makes its entity.
	CreateEntrance struct{ Rank int }
	// TellRelayTerms lets the node listen, and spend that much.
	TellRelayTerms struct {
		Rank     int
		Terms    node.RelayTerms
		Deadline time.Time
	}
	// DeleteEntrance removes its entity.
	DeleteEntrance struct{ Rank int }
)

// takeInRelayUse believes the nodes only as far as they can be right.
func (d *Decision) takeInRelayUse() {
	// No session carries more than this in a second.
	const fastest = 2 * node.GB
	for rank, use := range d.seen.RelayUse {
		e, open := d.attempt.EntranceOf(rank), d.now.Sub(d.attempt.Launched)
		most := e.Terms.Cost(node.RelayUse{Hours: int64(open.Hours()) + 1, Bytes: int64(open.Seconds() * fastest)})
		e.USD = max(e.USD, min(e.Terms.Cost(use), cmp.Or(e.Terms.Allowance, most)))
	}
}

// tendEntrances comes after the phase's own work, so that it never holds up a teardown.
func (d *Decision) tendEntrances() {
	if d.Open() == nil {
		return
	}
	for _, e := range d.attempt.Entrances {
		switch {
		case e.Gone:
		case d.In(rows.Warming, rows.Deleting):
			d.do(DeleteEntrance{e.Rank})
		case !d.In(rows.Running, rows.Holding) || e.Problem != "":
		case !e.Made:
			d.do(CreateEntrance{e.Rank})
		default:
			d.payFor(e)
		}
	}
	if d.In(rows.Running, rows.Holding) && d.nodesLackRelayTerms() {
		d.tellRelayTerms()
	}
}

func (c CreateEntrance) apply(d *Decision, result Result) {
	e, refusal := d.attempt.EntranceOf(c.Rank), compute.Refusal(result.Err)
	switch {
	case result.Err == nil:
		e.Made = true
		d.continueNow()
	case refusal != nil && !refusal.Passes():
		d.shut(e, "Azure Relay has refused an entity for it ("+refusal.Error()+"); `ebb doctor` may say why")
	default:
		d.pollSoon()
		d.heedRetryAfter(result.Err)
	}
}

func (d *Decision) shut(e *rows.Entrance, why string) {
	e.Problem = words.Clip(why)
	d.note(CallStep, "node %d cannot be entered: %s", e.Rank, e.Problem)
}

// payFor moves money from the end of the nodes' time to an allowance that runs low. It changes only the row.
func (d *Decision) payFor(e *rows.Entrance) {
	a, c := d.attempt, d.CandidateOf(d.attempt)
	if familyIsUnread := d.Kin != nil && d.seen.Family == nil; d.Cap == 0 || familyIsUnread {
		return
	}
	ahead, room := billing.RelayAhead(e, d.capLeft()), e.Terms.Allowance-e.USD
	if room > ahead/2 {
		return
	}
	wanted := a.StopBy.Add(-billing.PaidFor(ahead-room, c) - time.Second)
	stopBy := times.RoundUp(times.Latest(wanted, d.earliestStop()))
	usd := billing.CapRate(c) * a.StopBy.Sub(stopBy).Hours()
	isTooLittle := usd <= 0 || e.Terms.Allowance+usd < billing.LeastForRelay(e.Terms)
	if isTooLittle && !d.drawsMore() {
		if e.Told.Allowance == 0 {
			d.shut(e, billing.CapName(d.Job)+" leaves too little for Azure Relay; `ebb exec` needs none of it")
		}
		return
	} else if usd <= 0 {
		return
	}
	e.Terms.Allowance, a.StopBy = e.Terms.Allowance+usd, stopBy
	if d.In(rows.Holding) {
		a.KeepUntil = times.NoLaterThan(a.KeepUntil, stopBy.Add(-d.Margin()))
	} else {
		d.setRunEnd(cmp.Or(a.Agent.Started, d.now))
	}
	d.pollSoon()
}

// drawsMore reports whether the job's family will make up for what is taken from its time.
func (d *Decision) drawsMore() bool { return d.Kin != nil && d.Kin.TopsUp && d.In(rows.Running) }

// earliestStop leaves the nodes the time to hear of it and to end in good order, or the job the time to draw more.
func (d *Decision) earliestStop() time.Time {
	if d.drawsMore() {
		return d.soonestOrderlyEnd().Add(lead(d.Job, d.CandidateOf(d.attempt)) / 4)
	}
	return d.soonestOrderlyEnd()
}

func (d *Decision) lacksTerms(e *rows.Entrance) bool {
	isPaidFor := d.Cap == 0 || e.Terms.Allowance >= billing.LeastForRelay(e.Terms)
	return e.Made && isPaidFor && e.Told != e.Terms
}

func (d *Decision) nodesLackRelayTerms() bool {
	return slices.ContainsFunc(d.attempt.Entrances, d.lacksTerms)
}

// tellRelayTerms waits until the nodes cannot spend the same money on their own time.
func (d *Decision) tellRelayTerms() {
	if d.Cap > 0 && !d.way().endsByStopBy() {
		return
	}
	for _, e := range d.attempt.Entrances {
		if d.lacksTerms(e) {
			d.do(TellRelayTerms{e.Rank, e.Terms, d.beginTelling()})
		}
	}
}

// endsByStopBy leaves it to keepBackstop to bring that about.
func (w ownPool) endsByStopBy() bool {
	return w.backstopIsWithinCap() && !w.attempt.Agent.Told.After(w.attempt.StopBy)
}

// endsByStopBy tells only the agents, since Azure's limit cannot be moved. Azure removes the nodes when the agents end the work.
func (w workload) endsByStopBy() bool {
	a := w.attempt
	if a.Backstop = w.withinCap(a.Backstop); !a.Agent.Told.After(a.StopBy) {
		return true
	}
	w.tellBackstop(a.StopBy)
	return false
}

func (t TellRelayTerms) apply(d *Decision, result Result) {
	if result.Err == nil {
		d.attempt.EntranceOf(t.Rank).Told = t.Terms
	}
}

func (del DeleteEntrance) apply(d *Decision, result Result) {
	if result.Err == nil || d.outOfPatience(times.Latest(d.attempt.Ended, d.attempt.LetGo)) {
		d.attempt.EntranceOf(del.Rank).Gone = true
	}
}
