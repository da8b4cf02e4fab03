package lifecycle

import (
	"time"

	"github.com/ebb/ebb/orchestration/internal/rows"
)

// The agents learn of their backstop and their allowances from blobs, which no ETag fences. So a stale step's write can land
// on a later one's. Each such write has a deadline, and once all have expired, the agents are told everything once more.

// TellAgain repeats what the row says that the agents know.
type TellAgain struct{ Effects []Effect }

// beginTelling returns the deadline of a write to the agents.
func (d *Decision) beginTelling() (deadline time.Time) {
	d.attempt.Agent.TellAgainAt, deadline = d.beginCall()
	return deadline
}

// tellAgainIfDue comes after all that may tell them something new.
func (d *Decision) tellAgainIfDue() {
	if !d.In(rows.Running, rows.Stopping, rows.Holding) || !d.owesTellingAgain() {
		return
	}
	a := d.attempt
	_, deadline := d.beginCall()
	limits := TellBackstop{Backstop: a.Agent.Told, Deadline: deadline}
	if a.Extended {
		limits.Run = a.Agent.ToldRun
	}
	all := []Effect{limits}
	if allowance := d.agentAllowance(); allowance != nil && !d.agentsLackAllowance() {
		all = append(all, TellAllowance{*allowance, deadline})
	}
	for _, e := range a.Entrances {
		if e.Made && e.Told == e.Terms {
			all = append(all, TellRelayTerms{e.Rank, e.Told, deadline})
		}
	}
	d.do(TellAgain{all})
}

func (d *Decision) owesTellingAgain() bool {
	agent := d.attempt.Agent
	return agent != nil && !agent.TellAgainAt.IsZero() && d.now.After(agent.TellAgainAt)
}

func (TellAgain) apply(d *Decision, result Result) {
	if result.Err == nil && d.owesTellingAgain() {
		d.attempt.Agent.TellAgainAt = time.Time{}
	}
}
