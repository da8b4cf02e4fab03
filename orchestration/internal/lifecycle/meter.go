package lifecycle

import (
	"slices"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/orchestration/internal/billing"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
)

// gap is the time since the last reading of a pool that now shows no nodes. After an
// outage of ebb, nodes may have come and gone in it. Counting them keeps the cap safe.
type gap struct {
	lastReading time.Time
	// end is now, or the time by which the backstop had removed all nodes.
	end time.Time
	// long means more than a few polls.
	long bool
	// mayHideNodes means that the gap is long, and that the backstop or ebb's delete fell in it.
	mayHideNodes bool
	// nothingBilled means that the meter has counted no node so far.
	nothingBilled bool
}

// lastStretch is the start of the gap's last part of that length.
func (g gap) lastStretch(length time.Duration) time.Time {
	return times.Latest(g.lastReading, g.end.Add(-length))
}

func (d *Decision) bootAndTeardown() time.Duration {
	t := d.Target()
	return time.Duration(t.BootTime + t.TeardownReserve)
}

// allowForUnseenPool takes a create whose result is unknown to have landed, if its backstop could
// have deleted the pool since. Its nodes are then on the bill, and its name is not used again.
func (d *Decision) allowForUnseenPool(pool *compute.Pool) {
	a := d.attempt
	neverShown := !pool.Exists && !a.PoolSeen && !a.CreateExpires.IsZero()
	// A reading after the create's expiry, and before the backstop, shows that it never landed.
	shownNotToLand := a.Meter.At.After(a.CreateExpires)
	if d.traits().BackstopDeletes && neverShown && !shownNotToLand && times.Reached(a.BackstopAsked, d.now) {
		a.PoolSeen, a.Backstop = true, a.BackstopAsked
	}
}

// meter brings the attempt's bill up to now.
func (d *Decision) meter(pool *compute.Pool) {
	a := d.attempt
	if pool.Unbilled {
		a.Meter, a.ExtrasMeter = rows.Meter{}, rows.Meter{}
	}
	var workers, heads []compute.Node
	for _, n := range pool.Nodes {
		switch {
		case n.State == compute.Evicted:
		case n.Head:
			heads = append(heads, n)
		default:
			workers = append(workers, n)
		}
	}
	a.Meter = d.metered(a.Meter, workers, d.Spec.Nodes)
	if hasScheduler := d.Gang() > d.Spec.Nodes; hasScheduler {
		a.HeadMeter = d.metered(a.HeadMeter, heads, 1)
	}
	if d.CandidateOf(a).Extras.USD > 0 {
		a.ExtrasMeter = d.metered(a.ExtrasMeter, oldest(pool), 1)
	}
}

// oldest returns only the node that was allocated first, if there is any. The disks and addresses that VMs have left count as one.
func oldest(pool *compute.Pool) []compute.Node {
	switch {
	case len(pool.Nodes) > 0:
		return []compute.Node{slices.MinFunc(pool.Nodes, func(a, b compute.Node) int { return a.Allocated.Compare(b.Allocated) })}
	case pool.Leftovers:
		return []compute.Node{{}}
	}
	return nil
}

// metered moves one meter on. It counts up to most nodes, of which Azure shows those in shown.
func (d *Decision) metered(m rows.Meter, shown []compute.Node, most int) rows.Meter {
	a := d.attempt
	backstop := times.Latest(a.Backstop, a.BackstopAsked)
	mayHaveHadNodes := !backstop.IsZero() && (d.seen.Pool.Exists || a.PoolSeen)
	if len(shown) == 0 && mayHaveHadNodes {
		g := d.gapSince(m, backstop)
		if since, billed := d.way().unseenNodes(g); billed {
			// The nodes that it had seen count until that time, and all of them from then on.
			m = billing.Advance(m, since, most)
		} else if isQueued := a.RunFor != 0; isQueued && a.Phase == rows.Launching && m.Nodes == 0 {
			// A launch whose answer was lost may have had its nodes already. The gap stays open until the work has been read.
			return m
		}
		return billing.Advance(m, g.end, 0)
	}
	var billingSince []time.Time
	for _, n := range shown {
		billingSince = append(billingSince, times.NoLaterThan(times.Latest(n.Allocated, m.At, a.Opened), d.now))
	}
	return billing.Observe(m, billingSince, d.now)
}

func (d *Decision) gapSince(m rows.Meter, backstop time.Time) gap {
	g := gap{
		lastReading: times.Latest(m.At, d.attempt.Opened),
		end:         times.NoLaterThan(d.now, backstop.Add(time.Duration(d.Target().TeardownReserve))),
	}
	removalBegan := times.NoLaterThan(backstop, d.attempt.LetGo)
	g.long = g.end.Sub(g.lastReading) > d.Margin()
	g.mayHideNodes = g.long && g.lastReading.Before(removalBegan) && removalBegan.Before(d.now)
	g.nothingBilled = billing.NodeSeconds(m, g.end) == 0
	return g
}
