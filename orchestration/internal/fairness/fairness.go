// Package fairness decides whose turn it is among the jobs that wait for nodes. It reads and writes nothing.
//
// Jobs are put in order, and each is given the earliest time at which it fits beside the running
// jobs and those before it, if all use the whole of their time. A job whose time is now may
// start. So a small job passes a large one only where it cannot delay it.
package fairness

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb/ebb/orchestration/internal/rows"
)

// Use is nodes that a job has, or is to have, at one gate.
type Use struct {
	Job         string
	Nodes       int
	From, Until time.Time
	// Waiter is nil for a job that has them already.
	Waiter *rows.Waiter
}

// Plan has the uses of each gate, by its key.
type Plan map[string][]Use

// Sort puts those first that are overdue, and then those of the people who have spent least. spent is by rows.UserKey.
func Sort(waiters []rows.Waiter, spent map[string]float64, now time.Time) {
	// All who are not overdue tie, just behind those who are.
	overdue := func(w rows.Waiter) time.Time {
		if w.Overdue.IsZero() || w.Overdue.After(now) {
			return now.Add(time.Nanosecond)
		}
		return w.Overdue
	}
	spentBy := map[string]float64{}
	for _, w := range waiters {
		spentBy[w.User] = spent[rows.UserKey(w.User)]
	}
	slices.SortFunc(waiters, func(a, b rows.Waiter) int {
		return cmp.Or(overdue(a).Compare(overdue(b)), cmp.Compare(spentBy[a.User], spentBy[b.User]), cmp.Compare(a.Job, b.Job))
	})
}

// Book gives a waiter the earliest time on any of its ways.
func (p Plan) Book(w rows.Waiter, now time.Time) {
	var best []rows.Gate
	var soonest time.Time
	for _, way := range w.Ways {
		if at := p.earliest(w, way, now); soonest.IsZero() || at.Before(soonest) {
			best, soonest = way, at
		}
	}
	for _, gate := range best {
		p[gate.Key] = append(p[gate.Key], Use{Job: w.Job, Nodes: w.Nodes, From: soonest, Until: soonest.Add(w.Takes), Waiter: &w})
	}
}

// earliest is when the waiter could first pass all the gates.
func (p Plan) earliest(w rows.Waiter, way []rows.Gate, now time.Time) (at time.Time) {
	moments := []time.Time{now}
	for _, gate := range way {
		for _, use := range p[gate.Key] {
			if use.Until.After(now) {
				moments = append(moments, use.Until)
			}
		}
	}
	slices.SortFunc(moments, time.Time.Compare)
	for _, at = range moments {
		if p.Obstacle(w, way, at) == nil {
			break
		}
	}
	return at
}

// Obstacle is a gate that would be overfull, with the uses that fill it then.
type Obstacle struct {
	Gate rows.Gate
	Uses []Use
}

// Obstacle returns nil if the waiter could start at that time.
func (p Plan) Obstacle(w rows.Waiter, way []rows.Gate, start time.Time) *Obstacle {
	for _, gate := range way {
		// A gate is at its fullest when some use begins. One that begins just as this would end is too close to call.
		moments := []time.Time{start}
		for _, use := range p[gate.Key] {
			if use.From.After(start) && !use.From.After(start.Add(w.Takes)) {
				moments = append(moments, use.From)
			}
		}
		for _, at := range moments {
			if uses, nodes := p.usesAt(gate, at); nodes+w.Nodes > gate.Max {
				return &Obstacle{gate, uses}
			}
		}
	}
	return nil
}

func (p Plan) usesAt(gate rows.Gate, at time.Time) (uses []Use, nodes int) {
	for _, use := range p[gate.Key] {
		if !use.From.After(at) && use.Until.After(at) {
			uses, nodes = append(uses, use), nodes+use.Nodes
		}
	}
	return uses, nodes
}

// Ahead returns the first of the waiters that are part of the obstacle, or nil if running jobs alone make it.
func (o *Obstacle) Ahead() *rows.Waiter {
	for _, use := range o.Uses {
		if use.Waiter != nil {
			return use.Waiter
		}
	}
	return nil
}
