package lifecycle

import (
	"time"

	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/family"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

// Effect is something to do in the world once a decision is stored. What came of it may
// never be stored, so every effect can be repeated.
type Effect interface {
	// apply changes the decision by the effect's result.
	apply(*Decision, Result)
}

// Result is what came of an effect.
type Result struct {
	// At is when the effect was over.
	At  time.Time
	Err error

	// Operation is Azure's answer to CreatePool.
	Operation string
	// NotSent means that a Launch failed before Azure was asked.
	NotSent bool
	// Signed describes the signatures that Launch or RenewAccess has stored, if it came so far.
	Signed rows.Signed
	// Granted means that ReserveNodes found room, or that ClaimAttempt came before the nodes.
	Granted bool
	// Offer is the other job's row after TakeWarmPool.
	Offer *rows.Job
	// Drawn is the job's share after a ClaimShare that has drawn, or else 0.
	Drawn float64
	// Copied is how far CopyOutput came.
	Copied []rows.Cursor
}

// Apply takes in the result of one of the decision's effects.
func (d *Decision) Apply(effect Effect, result Result) {
	effect.apply(d, result)
	if IsPanic(result.Err) && !d.State.Final() {
		d.do(FailForPanic{})
	}
}

// These effects make something in Azure. Each call must be over by its Deadline, however long
// ago it was decided, so that it cannot land after the row has taken it for dead.
type (
	// CreatePool asks for the attempt's nodes.
	CreatePool struct {
		Pool               string
		Backstop, Deadline time.Time
	}
	// SetBackstop moves the deadline that Azure keeps for the pool.
	SetBackstop struct {
		Pool               string
		Backstop, Deadline time.Time
	}
	// Launch stores the agent and its assignment, and has Azure start it on every node.
	Launch struct {
		Backstop, Deadline time.Time
		// TimeLimit is how long Azure lets the work run.
		TimeLimit time.Duration
		// Bare means that the image's entrypoint starts with no agent around it.
		Bare  bool
		Times node.Times
		// OnFailure is nil without hold_on_failure.
		OnFailure *node.Hold
		// Allowance is nil in the region of ebb's storage.
		Allowance *node.Allowance
	}
)

// These effects remove something from Azure.
type (
	// DeleteWork ends the attempt's work.
	DeleteWork struct{}
	// DeletePool removes the attempt's nodes.
	DeletePool struct{ Pool string }
)

// These effects are about the nodes and their output.
type (
	// TellBackstop lets the agents know of a backstop that Azure has shown, or of an earlier one before it is asked for.
	TellBackstop struct {
		Backstop time.Time
		// Run is the job's max_time, if that has been raised.
		Run      job.Duration
		Deadline time.Time
	}
	// TellAllowance lets them draw on a higher allowance.
	TellAllowance struct {
		Allowance node.Allowance
		Deadline  time.Time
	}
	// RenewAccess stores new signatures for the agents to read.
	RenewAccess struct{}
	// RemovePass deletes the blob by which the agents would have got their signatures.
	RemovePass struct{ noResult }
	// ClaimAttempt keeps the nodes from ever starting the job's code, unless they have.
	ClaimAttempt struct{}
	// AskToStop has the agents end the job's code, and send what they have.
	AskToStop struct{}
	// CopyOutput stands in for the agent where none runs.
	CopyOutput struct{}
	// KeepDiagnosis saves Azure's own logs from nodes that are about to go.
	KeepDiagnosis struct{}
)

// These effects share nodes among jobs.
type (
	// ReserveNodes counts the attempt's nodes at all its gates and against its quota, if there is room.
	ReserveNodes struct{ Target, Pool string }
	// PassNodes gives a pool's reservation to another job or, if To is empty, back to the target.
	PassNodes struct {
		noResult
		Target, Pool, To string
	}
	// JoinQueue enters the job in the queue, perhaps as the first of its lane.
	JoinQueue struct {
		noResult
		IsFirst bool
	}
	// DropFromQueue removes other jobs, which no longer wait.
	DropFromQueue struct{ Keys []string }
	// LeaveQueues takes the job out of the queue.
	LeaveQueues struct{ noResult }
	// RememberRefusal warns later jobs off a candidate.
	RememberRefusal struct {
		noResult
		Candidate int
	}
	// OfferPool lists the job among those with a warm pool.
	OfferPool struct{}
	// TakeWarmPool has another job hand its pool to this one's work.
	TakeWarmPool struct{ From, Work string }
	// EvictWarmPool ends another job's warm period.
	EvictWarmPool struct{ Of string }
)

// These effects change the row of the job's family.
type (
	// ClaimShare brings the job's share up to date, or draws more for it.
	ClaimShare struct{ family.Claim }
	// TendFamily passes on the first job's cap, and its cancel.
	TendFamily struct{}
	// LeaveFamily settles the first job's own share. Any other does so when it is released.
	LeaveFamily struct{}
)

// These effects tell others about the job.
type (
	// WakeChildren has the jobs that run after this one look at it again.
	WakeChildren struct{ noResult }
	// FollowNamesake enters a singleton among the jobs that another one wakes.
	FollowNamesake struct {
		noResult
		ID string
	}
	// CallWebhook announces the job's outcome.
	CallWebhook struct {
		Name string
		// Deadline is set while nodes are warm or held, and comes before their teardown is due. The call
		// must be over by then, however long ago it was decided.
		Deadline time.Time
	}
	// WarnWebhook posts that the job nears a limit.
	WarnWebhook struct{ Name, Text string }
	// AlertStuck logs the line for which operators have an alert.
	AlertStuck struct {
		noResult
		Pool, Why string
	}
)

// noResult is part of an effect whose result changes nothing, because a later step or the
// sweep makes up for its failure.
type noResult struct{}

func (noResult) apply(*Decision, Result) {}

// beginCall returns when a call that is decided now expires, and when it must be over.
func (d *Decision) beginCall() (expires, deadline time.Time) {
	return d.now.Add(d.CallExpiry()), d.now.Add(d.CallTimeout())
}

// endCall schedules the next step from the end of such a call, which may have taken long.
func (d *Decision) endCall(result Result) {
	d.now = result.At
	d.pollSoon()
	d.heedRetryAfter(result.Err)
}
