// Package compute is what the engine needs of a place that runs jobs.
package compute

import (
	"context"
	"errors"
	"time"

	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/spec/image"
	"github.com/ebb/ebb/job"
)

// Backend is one target. Every call is short and may be repeated; none retries
// or sleeps. An *Error means that Azure refused and changed nothing. After any
// other error the call may still take effect.
type Backend interface {
	Biller
	// Check says what Azure would refuse, or accept and then hang on. It is pure.
	Check(Shape, job.Spec) job.FieldErrors
	// Backstop says in words what removes the nodes when ebb is down.
	Backstop() string
	// Quota gives the tightest limit on each shape, or nil where none is known.
	Quota(ctx context.Context, shapes []Shape) ([]*job.Quota, error)

	// CreatePool returns what any later process needs to follow the operation.
	CreatePool(ctx context.Context, name string, shape Shape, stamp Stamp) (operation string, err error)
	// Pool returns the zero Pool once Azure shows that there is none.
	Pool(context.Context, Ref) (Pool, error)
	DeletePool(context.Context, Ref) error

	Launch(context.Context, Launch) error
	Work(context.Context, Ref) (Work, error)
	DeleteWork(context.Context, Ref) error
	// Logs gathers what Azure knows of a failure, from nodes that are about to go.
	Logs(context.Context, Ref) ([]byte, error)

	// List returns every pool and piece of work, whoever made it. With an
	// error, it still returns what it could get.
	List(context.Context) ([]Resource, error)
}

// Stamper is a back end whose backstop is on the pool.
type Stamper interface {
	// StampPool replaces the pool's owner and backstop.
	StampPool(ctx context.Context, name string, shape Shape, stamp Stamp) error
}

// Fabric is a back end on which nodes that have InfiniBand may be unable to use it.
type Fabric interface {
	// WhyTCP gives the reason and the remedy, or nothing if such a pool can. It is pure.
	WhyTCP(Shape) string
}

// Disks is a back end that knows where its nodes put a job's working directory.
type Disks interface {
	// Room is the most, in GiB, that can be free there, or 0 if that is not known. remedy
	// says how to get more. localGiB is that of the size's own disk, or nil if Azure has not said.
	Room(shape Shape, localGiB *int) (gib int, remedy string)
}

// Drainer is a back end whose listing has opted-in pools.
type Drainer interface {
	// Drain brings such a pool nearer to zero nodes without ending any task.
	Drain(ctx context.Context, name string) error
}

// Clusterer is a back end with lasting pools, which Azure scales for the work
// that is queued on them.
type Clusterer interface {
	// CheckCluster is pure.
	CheckCluster(job.ClusterSpec) job.FieldErrors
	// PutCluster makes the pool, or changes its limits, tags and description.
	PutCluster(ctx context.Context, name string, spec job.ClusterSpec, stamp Stamp) (operation string, err error)
}

// Tailer is a back end that can start an image's entrypoint with no agent
// around it, and keeps its output only as long as the node.
type Tailer interface {
	// Tail returns a node's lines from a whole second on. The last may be cut short.
	Tail(ctx context.Context, ref Ref, rank int, since time.Time) ([]Line, error)
}

// Line is a line of output, with its newline.
type Line struct {
	Time time.Time
	Text []byte
}

// Ref names a pool and its work. The sweep knows only the names.
type Ref struct {
	Pool, Work string
	Shape      Shape
	// Operation is what the latest create returned.
	Operation string
	// Shared means that the pool is a cluster.
	Shared bool
	// Need is how much of an answer the caller wants.
	Need Need
}

// Need lets a back end spare Azure some reads. A lesser need may leave facts out of an answer,
// but never changes what they mean.
type Need int

const (
	// Everything includes why a pool or its work has not started.
	Everything Need = iota
	// Health is whether nodes and work that have started are still well.
	Health
	// Remains is what still exists, and how many nodes bill.
	Remains
)

// Shape is all that makes one pool differ from another. Its JSON is stored.
type Shape struct {
	Size      catalog.Size `json:"size"`
	Nodes     int          `json:"nodes"`
	Spot      bool         `json:"spot,omitempty"`
	OSImage   string       `json:"os_image,omitempty"`
	Mounts    []string     `json:"mounts,omitempty"`
	Windows   bool         `json:"windows,omitempty"`
	DiskGB    int          `json:"disk_gb,omitempty"`
	NodeSetup string       `json:"node_setup,omitempty"`
	// Containers means that work runs as root, in order to reach Docker.
	Containers bool      `json:"containers,omitempty"`
	Batch      job.Batch `json:"batch,omitzero"`
	// NoDriver leaves the GPU driver to an operator in the cluster.
	NoDriver bool `json:"no_driver,omitempty"`
	// Head is the size of one more node, for Dask's scheduler. It is never spot.
	Head       catalog.Size        `json:"head,omitzero"`
	PublicHead bool                `json:"public_head,omitempty"`
	Plan       job.MarketplacePlan `json:"plan,omitzero"`
	Choices    Choices             `json:"choices,omitzero"`
}

// Asked is the part of a shape that a job has asked for, and so all that a warm pool must match.
func (s Shape) Asked() Shape {
	s.Choices = Choices{}
	return s
}

// Count is Nodes, and the scheduler if there is one.
func (s Shape) Count() int {
	if s.Head.Name != "" {
		return s.Nodes + 1
	}
	return s.Nodes
}

// ShapeOf is the on-demand pool that a spec needs on a size.
func ShapeOf(s job.Spec, size catalog.Size) Shape {
	head, _ := catalog.Resolve(s.Dask.SchedulerSize) // empty without Dask
	return Shape{
		NoDriver: s.AKS.GPUDriver == "none", Head: head, PublicHead: s.Dask.PublicIngress, Plan: s.Dask.MarketplacePlan,
		Size: size, Nodes: s.Nodes, OSImage: s.OSImage, Mounts: s.Mounts, Windows: s.OS == "windows",
		DiskGB: s.DiskGB, NodeSetup: s.NodeSetup, Containers: s.Image != "", Batch: s.Batch,
	}
}

// Stamp is written on a resource inside Azure.
type Stamp struct {
	// Mark names the deployment, and Owner the job.
	Mark, Owner string
	// Expires is in whole seconds. On a pool it is the backstop.
	Expires time.Time
}

// Pool is a pool as Azure shows it.
type Pool struct {
	Exists   bool
	Deleting bool
	// Steady means that Azure is neither adding nor removing nodes.
	Steady bool
	Nodes  []Node
	// Refusal is why the latest request for nodes fell short.
	Refusal *Error
	// Backstop is the deadline that Azure has accepted, or zero.
	Backstop time.Time
	// Partial means that some of the pool's parts may yet have to be asked for.
	Partial bool
	// Unbilled means that Azure has refused the pool's nodes, and holds none for it now.
	Unbilled bool
	// NodesHidden means that Azure is applying a change, and meanwhile does not show the nodes.
	NodesHidden bool
	// Leftovers means that a pool with no node left still has other parts, such as disks.
	Leftovers bool
	Links     map[string]string

	// Cluster is how a lasting pool is set: Size, Spot, MinNodes and MaxNodes.
	Cluster job.ClusterSpec
}

// Gone reports whether nothing is left of the pool.
func (p *Pool) Gone() bool { return !p.Exists && !p.Leftovers }

// Count returns how many of the pool's nodes are in the state.
func (p *Pool) Count(state NodeState) (n int) {
	for _, node := range p.Nodes {
		if node.State == state {
			n++
		}
	}
	return n
}

// NodeState sorts Azure's node states by what ebb does about them.
type NodeState int

// Every state but Evicted bills.
const (
	Coming NodeState = iota
	Ready
	Broken
	Evicted
	Leaving
)

// Node is one VM of a pool.
type Node struct {
	ID        string
	State     NodeState
	Allocated time.Time
	// Head marks the node of Shape.Head.
	Head bool
	// Busy marks a Ready node that is running something.
	Busy bool
	// LongUnready marks a node that is Coming, and has said for some time that it is not ready.
	LongUnready bool
	// SetupFailed marks a node that is Broken by its own start-up script.
	SetupFailed bool
	// Detail says what is wrong with a node that is not ready.
	Detail string
}

// Launch starts the agent on every node of a pool.
type Launch struct {
	Ref
	Stamp Stamp
	// Spec, Attempt and Limit are for a back end that starts containers itself.
	// Limit is how long the work may hold its nodes; with the wait for them, it
	// must be over by Stamp.Expires.
	Spec    job.Spec
	Attempt int
	Limit   time.Duration
	// Bare has such a back end start the image's own entrypoint, with no agent around it.
	Bare  bool
	Agent node.Launch
	// ImageLogin is the spec's with its password, for such a back end.
	ImageLogin image.Login
}

// MostExtension is how far past a launch's Stamp.Expires a Stamper lets the work go
// on, in case ebb moves the backstop. It covers the longest max_time.
const MostExtension = 91 * 24 * time.Hour

// WorkState is how far a launch has come.
type WorkState int

// Empty work exists in Azure but holds nothing to run. Of Unclear work, Azure says only that it has not ended.
const (
	Absent WorkState = iota
	Empty
	Waiting
	Unclear
	Running
	Ended
	Deleting
)

// Work is a launch as Azure shows it.
type Work struct {
	State WorkState
	// Requeued means that Azure took the work off a node that was lost.
	Requeued bool
	// Canceling means that Azure has taken a request to end work that is not over yet.
	Canceling bool
	// Preparing means that Azure is building the work's image, and brings no nodes yet.
	Preparing bool
	// Nodes is how many of a cluster's nodes the work holds.
	Nodes int
	// Failure is why work that Azure would leave waiting for ever cannot start.
	Failure job.Reason
	Links   map[string]string
	// ExitCode is the agent's, if it ended by itself.
	ExitCode *int
	// OutOfMemory means that the kernel has killed a whole container for lack of it.
	OutOfMemory bool
	Detail      string
}

// Resource is one entry of a listing.
type Resource struct {
	// Kind is "pool" or "work".
	Kind, Name string
	Stamp      Stamp
	Deleting   bool
	Size       string
	Nodes      int
	// DrainAfter is above zero on a pool that its operator has opted in.
	DrainAfter time.Duration
	// IdleSince is set on such a pool when it has nodes and all are idle.
	IdleSince time.Time
	// Problem says why a pool's opt-in cannot be honoured.
	Problem string
	// TagProblem says why a backstop that deletes pools by their tags would pass this one over.
	TagProblem string
}

// Kind sorts refusals by what helps.
type Kind string

// The kinds of refusal. Their names are stored.
const (
	Quota     Kind = "quota"
	Capacity  Kind = "capacity"
	Invalid   Kind = "invalid"
	Busy      Kind = "busy"
	Throttled Kind = "throttled"
)

// Error is a definite refusal by Azure.
type Error struct {
	Kind       Kind
	Code       string
	Message    string
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Passes reports whether the same request may well be taken a little later.
func (e *Error) Passes() bool { return e.Kind == Busy || e.Kind == Throttled }

// Refusal returns the definite refusal in err, or nil.
func Refusal(err error) *Error {
	refusal, _ := errors.AsType[*Error](err)
	return refusal
}
