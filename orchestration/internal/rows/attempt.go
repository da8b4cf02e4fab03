package rows

import (
	"time"

	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/job"
)

// Phase is where an attempt stands. The lifecycle package has the table of moves between them.
type Phase string

// The phases.
const (
	Admitting Phase = "admitting"
	Booting   Phase = "booting"
	Launching Phase = "launching"
	Queued    Phase = "queued"
	Running   Phase = "running"
	Stopping  Phase = "stopping"
	Holding   Phase = "holding"
	Warming   Phase = "warming"
	Warm      Phase = "warm"
	Handed    Phase = "handed"
	Deleting  Phase = "deleting"
	Closed    Phase = "closed"
)

// Attempt is one try at running the job, on one pool. Its parts are stored flat.
type Attempt struct {
	Number int `json:"number"`
	// Candidate is an index into the job's candidates.
	Candidate int   `json:"candidate"`
	Phase     Phase `json:"phase"`
	// Pool and Work are stored before anything is made under them.
	Pool string `json:"pool"`
	Work string `json:"work"`
	// Quota is the reading against which the attempt claims its cores, while it is admitting.
	Quota *job.Quota `json:"quota,omitempty"`
	// Operation lets any process follow the latest create.
	Operation string            `json:"operation,omitempty"`
	Links     map[string]string `json:"links,omitempty"`
	// OwnStorage means that its blobs are in the job's container. An earlier release kept them in a
	// common one, which its nodes reach by their identity's old role.
	OwnStorage bool `json:"own_storage,omitempty"`
	// Signed describes the signatures that its nodes were last given.
	Signed Signed `json:"signed,omitzero"`

	Handover
	Ending
	Timeline
	Deadlines
	Backstops
	Calls
	Teardown

	Agent     *Agent      `json:"agent,omitempty"`
	Entrances []*Entrance `json:"entrances,omitempty"`
	// Tallied means that the job's Missing takes this attempt into account.
	Tallied   bool      `json:"tallied,omitempty"`
	TalliedAt time.Time `json:"tallied_at,omitzero"`
	// ResultsRead is how many bytes of an array's results are in the job's Progress.
	ResultsRead int64 `json:"tickets_read,omitempty"`
	// Copied is, by rank, how far ebb itself has copied the nodes' output.
	Copied []Cursor `json:"copied,omitempty"`

	// Meter counts the job's nodes, and HeadMeter its scheduler.
	Meter     Meter `json:"meter,omitzero"`
	HeadMeter Meter `json:"head_meter,omitzero"`
	// ExtrasMeter counts 1 for as long as Azure lists any node, even an evicted one, whose disk may stay.
	ExtrasMeter Meter   `json:"extras_meter,omitzero"`
	Traffic     Traffic `json:"traffic,omitzero"`
}

// Signed says when signatures were made, and how long they last.
type Signed struct {
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
}

// Handover follows a warm pool from one job to the next.
type Handover struct {
	// Claiming is the job whose warm pool this attempt is about to take.
	Claiming string `json:"offer,omitempty"`
	// WarmFrom is that job, once the pool is taken.
	WarmFrom string `json:"warm_from,omitempty"`
	// Taker and TakerWork name the attempt to which this one's pool was handed.
	Taker     string `json:"taker,omitempty"`
	TakerWork string `json:"taker_work,omitempty"`
	// Offered means that other jobs can find this one's pool.
	Offered bool `json:"offered,omitempty"`
}

// Ending says why an attempt ended.
type Ending struct {
	Reason  job.Reason `json:"reason,omitempty"`
	Message string     `json:"message,omitempty"`
	// Requeue means that somebody has asked for it to end, and for another to follow.
	Requeue bool `json:"requeue,omitempty"`
	// Refused marks an attempt that got too few nodes.
	Refused bool `json:"refused,omitempty"`
}

// Timeline has the moments that an attempt has reached.
type Timeline struct {
	Opened time.Time `json:"opened"`
	// Ready is when the pool could take the work.
	Ready time.Time `json:"ready,omitzero"`
	// Launched is when the first launch was decided.
	Launched time.Time `json:"launched,omitzero"`
	// Landed is when ebb began to watch the work, which may be long after the first launch.
	Landed time.Time `json:"landed,omitzero"`
	// Claimed is when ebb, about to give up on the work, first found that a node had the claim.
	Claimed time.Time `json:"claimed,omitzero"`
	// Prepared is when queued work was last seen waiting for its image to be built.
	Prepared time.Time `json:"prepared,omitzero"`
	// Started is when queued work got its nodes.
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Held    time.Time `json:"held,omitzero"`
	Warmed  time.Time `json:"warmed,omitzero"`
	// LetGo is when the pool was handed on or its deletion began.
	LetGo  time.Time `json:"let_go,omitzero"`
	Closed time.Time `json:"closed,omitzero"`
}

// Deadlines are those that ebb itself keeps.
type Deadlines struct {
	// StopBy is when teardown must begin for the cap to hold, or zero.
	StopBy time.Time `json:"stop_by,omitzero"`
	// RunEnd is when the job's processes are killed, for the reason Limit.
	RunEnd time.Time  `json:"run_end,omitzero"`
	Limit  job.Reason `json:"limit,omitempty"`
	// Extended means that the limits were raised after the launch, and Extending that the nodes have yet to hear of new ones.
	Extended  bool `json:"extended,omitempty"`
	Extending bool `json:"extending,omitempty"`
	// WarnedOf is the time of the SIGTERM whose approach is in the history. LimitNotice is that warning's way to the webhook.
	WarnedOf    time.Time `json:"warned_of,omitzero"`
	LimitNotice *Notice   `json:"limit_notice,omitempty"`
	// RunFor is the time that queued work has once it starts. Other work has none.
	RunFor job.Duration `json:"run_for,omitempty"`
	// KeepUntil is how long an attempt that has ended keeps its pool, for the nodes' last
	// output, for hold_on_failure or for the next job.
	KeepUntil time.Time `json:"until,omitzero"`
	// TroubleSince is since when something has been wrong that may yet mend.
	TroubleSince time.Time `json:"trouble,omitzero"`
}

// Backstops follow the deadline that Azure keeps, whether or not ebb is up.
type Backstops struct {
	// Backstop is the one in force.
	Backstop time.Time `json:"backstop,omitzero"`
	// BackstopAsked is the latest request, which may or may not have landed.
	BackstopAsked time.Time `json:"asked,omitzero"`
	// BackstopTries counts the requests since one last proved late enough.
	BackstopTries int `json:"stamps,omitempty"`
}

// Calls has what is known of the calls that make something in Azure. A call whose result
// is unknown may land until it expires. An expiry is cleared once the result is known.
type Calls struct {
	// PoolRequested means that the pool may exist, and PoolSeen that it did.
	PoolRequested bool `json:"requested,omitempty"`
	PoolSeen      bool `json:"seen,omitempty"`

	CreateExpires      time.Time `json:"creating,omitzero"`
	SetBackstopExpires time.Time `json:"stamping,omitzero"`
	LaunchExpires      time.Time `json:"launching,omitzero"`
	// LaunchCallEnds is when the step that is making a launch must be done with it. It is zero once that step has the result.
	LaunchCallEnds time.Time `json:"calling,omitzero"`
	// OldLaunchesExpire covers the launches before the latest.
	OldLaunchesExpire time.Time `json:"unsure,omitzero"`
}

// Teardown follows the deletion of an attempt's work and pool.
type Teardown struct {
	// Diagnose asks for Azure's own logs before the nodes go.
	Diagnose       bool   `json:"diagnose,omitempty"`
	DeleteFailures int    `json:"delete_failures,omitempty"`
	DeleteError    string `json:"delete_error,omitempty"`
	// Stuck is what users see as teardown_error.
	Stuck string `json:"stuck,omitempty"`
}

// Cursor says that a node's output from the whole second Since on belongs at
// Offset in its log. An old cursor is as right as a new one, only slower.
type Cursor struct {
	Since  time.Time `json:"since,omitzero"`
	Offset int64     `json:"offset,omitempty"`
}

// Meter adds up node time. Nodes were billing at the time At, and NodeSeconds came before it.
type Meter struct {
	Nodes       int       `json:"nodes"`
	At          time.Time `json:"at,omitzero"`
	NodeSeconds float64   `json:"node_seconds"`
}

// WasLaunched reports whether the attempt's work may exist in Azure.
func (a *Attempt) WasLaunched() bool { return !a.Launched.IsZero() }

// Began is when the job's time on its nodes began, or zero.
func (a *Attempt) Began() time.Time {
	if wasQueued := a.RunFor != 0; wasQueued {
		return a.Started
	}
	return a.Launched
}

// Agent is what ebb knows of an attempt's agents. An attempt has none if its image
// runs bare, or if a release of row format 1 launched it. Its time then counts from the
// launch, and its nodes get a fixed time for their last uploads.
type Agent struct {
	// Started is when the job's own code could start.
	Started time.Time `json:"started,omitzero"`
	// AskedToStop means that the blob which tells them to end the job's code has been written.
	AskedToStop bool `json:"asked_to_stop,omitempty"`
	// Outcome is the line that the end marker will hold, once the nodes have sent all.
	Outcome string `json:"outcome,omitempty"`
	// Decided is when ebb first saw it.
	Decided time.Time `json:"decided,omitzero"`
	// Progress is the latest count of theirs. Unless it changes, ebb gives up at SendUntil.
	Progress  int64     `json:"progress,omitempty"`
	SendUntil time.Time `json:"send_until,omitzero"`
	// Beat is the head's latest sign of life, and its silence counts from Heard.
	Beat  int64     `json:"beat,omitempty"`
	Heard time.Time `json:"heard,omitzero"`
	// Told is the backstop that the agents know of.
	Told time.Time `json:"told,omitzero"`
	// ToldRun is how long they know that the job's code may run.
	ToldRun job.Duration `json:"told_run,omitempty"`
	// TellAgainAt is when the last write to them can no longer land. It is zero once they have been told everything after that.
	TellAgainAt time.Time `json:"tell_again_at,omitzero"`

	// Watchable means that the agents report their usage and take calls, as an earlier release's do not.
	Watchable bool `json:"watchable,omitempty"`
	// Saves means that they save the job's changes as trees. An earlier release's send only the spec's outputs, with a manifest.
	Saves bool `json:"saves,omitempty"`
	// TakesOrders means that they pass on signals and cancel single indexes, as an earlier release's do not.
	TakesOrders bool `json:"takes_orders,omitempty"`
	// TakesSessions means that they serve SSH, as an earlier release's do not.
	TakesSessions bool `json:"takes_sessions,omitempty"`
	// CanceledInLaunch are the indexes that were canceled while the launch could still be repeated. Each launch
	// of an attempt must list the same indexes, since the nodes draw them by their places in that list.
	CanceledInLaunch []int `json:"canceled_in_launch,omitempty"`
	// Builds is the count in their status, up to which their builds have been noted.
	Builds int `json:"builds,omitempty"`
	// Calls counts the calls and the orders that they were given.
	Calls int `json:"calls,omitempty"`
	// Summed means that their reports have been read for the last time, which gave Summary.
	Summed  bool     `json:"summed,omitempty"`
	Summary *Summary `json:"summary,omitempty"`
}

// Summary is what is kept in the row of an attempt's usage.
type Summary struct {
	Usage job.Usage `json:"usage"`
	// Cheaper has no saving in dollars, since the bill is not final yet.
	Cheaper *job.Cheaper `json:"cheaper,omitempty"`
}

// OwesSummary reports whether the agents' usage is yet to be summed up.
func (a *Attempt) OwesSummary() bool {
	return a.WasLaunched() && a.Agent.IsWatchable() && !a.Agent.Summed
}

// IsWatchable reports whether there are agents, and they are Watchable.
func (s *Agent) IsWatchable() bool { return s != nil && s.Watchable }

// ObeysOrders reports whether there are agents, and TakesOrders is true of them.
func (s *Agent) ObeysOrders() bool { return s != nil && s.TakesOrders }

// Preparing reports whether there are agents, and they have yet to start the job's code.
func (s *Agent) Preparing() bool { return s != nil && s.Started.IsZero() && s.Outcome == "" }

// End is the agents' outcome, or nil if there is none.
func (s *Agent) End() *node.End {
	if s == nil || s.Outcome == "" {
		return nil
	}
	return new(node.ParseEnd([]byte(s.Outcome)))
}
