// Package simulation drives the real engine on a virtual clock, against a model
// of Azure, a store and a queue that fail in every way they are known to.
package simulation

import (
	"container/heap"
	"context"
	"errors"
	"hash"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/compute/backends"
	"github.com/ebb/ebb/internal/compute/batch"
	"github.com/ebb/ebb/internal/server/agentbuilds"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/server/prices"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration"
)

const (
	mark        = "ours"
	callTimeout = 30 * time.Second
	sweepEvery  = 5 * time.Minute
)

var kinds = backends.Kinds()

var epoch = time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)

// chaos has the chance of each fault, per call or message.
type chaos struct {
	fail, loseReply, landLate, crash, stall, throttle float64
	drop, repeat, delay                               float64
	capacity, quota, unusable, evict, requeue         float64
}

// world runs one thing at a time, so a seed fixes all that happens.
type world struct {
	rand   *rand.Rand
	now    time.Time
	events eventHeap
	serial int
	actors int
	trace  hash.Hash32
	// calls counts calls by name.
	calls map[string]int

	chaos chaos
	// down has the services that answer nothing: store, queue, blobs, azure.
	down map[string]bool
	// intercept may fail a call by its name, before it takes effect.
	intercept func(name string) error
	// stalls holds up the next call of each name, until the function reports true.
	stalls map[string]func() bool

	queueMaySleep bool
	// whenCodeStarts, if set, is what a job's script does beside taking time.
	whenCodeStarts func(*work)
	// children counts the jobs that such scripts have tried to start.
	children int
	// relayedPerTick is how many bytes each entered job's session tries to move, and sessions counts those that were asked for.
	relayedPerTick int64
	sessions       int

	config config.Config
	engine *orchestration.Engine
	log    *slog.Logger
	store  *store
	blobs  blobStore
	// keyLife, if set, is how long signatures last in place of a week.
	keyLife time.Duration
	cloud   *cloud
	relay   *relayModel
	checks  *checker
}

func target(account string) config.Target {
	return config.Target{
		Own:     config.FieldsOf(&batch.Settings{Account: account}),
		Backend: "batch", Region: "eastus", Defaults: config.Defaults{Size: "Standard_HB120rs_v3"},
		BootTime: job.Duration(time.Minute), TeardownReserve: job.Duration(evaluateEvery + slowestDelete + 20*time.Second),
		PollInterval: job.Duration(10 * time.Second), CallTimeout: job.Duration(callTimeout),
	}
}

// farTarget is in another region than ebb's storage.
func farTarget(account string) config.Target {
	t := target(account)
	t.Region, t.PublicIPs = "westeurope", true
	return t
}

func newWorld(seed uint64, configure func(*config.Config)) *world {
	w := &world{
		rand: rand.New(rand.NewPCG(seed, 0)), now: epoch, trace: newTrace(), calls: map[string]int{}, down: map[string]bool{},
		config: config.Config{DefaultTarget: "a", Targets: map[string]config.Target{"a": target("a"), "b": farTarget("b")},
			Retention: job.Duration(400 * 24 * time.Hour)},
		log: slog.New(slog.DiscardHandler),
	}
	w.store, w.blobs, w.cloud, w.checks = newStore(w), blobStore{w, map[string]blob{}}, newCloud(w), newChecker(w)
	w.relay = &relayModel{w, map[string]compute.Stamp{}}
	if configure != nil {
		configure(&w.config)
	}
	w.deploy()
	var tick func()
	tick = func() {
		w.spawn(func(ctx context.Context) { w.engine.Sweeper.Sweep(ctx, false) }, nil)
		w.after(sweepEvery, tick)
	}
	w.after(sweepEvery, tick)
	return w
}

// deploy starts a new engine on the same store, as a new configuration does.
func (w *world) deploy() {
	w.engine = orchestration.New(orchestration.Dependencies{
		Config: w.config, Store: w.store, Queue: broker{w}, Blobs: w.blobs, Mark: mark, Log: w.log, Clock: w, Random: w,
		QueueMaySleep: w.queueMaySleep, Kinds: kinds, SpotScores: w.spotScores, Relay: w.relay,
		Post: func(ctx context.Context, _ config.Webhook, id string, body []byte) error {
			return w.call(ctx, "webhook", "post", true, func() error { w.checks.notified(id, body); return nil })
		},
		Address: func() string { return "https://model" },
		Agents: func(agentbuilds.Platform) (agentbuilds.Agent, error) {
			return agentbuilds.Agent{File: os.DevNull, SHA256: "model"}, nil
		},
		Backend: func(t config.Target) compute.Backend { return backend{w.cloud, t.Home()} },
		Price: func(_ context.Context, region string, size catalog.Size, _ bool) prices.Price {
			onDemand := size.HourlyUSD * w.cloud.priceFactor(region)
			return prices.Price{OnDemand: onDemand, Spot: onDemand * spotShare, Source: "model"}
		},
	})
}

func (w *world) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(w.rand.Uint32())
	}
	return len(p), nil
}

func (w *world) Now() time.Time { return w.now }

type deadlineKey struct{}

// timed is a context with a deadline on the virtual clock. Its Done channel never closes, and
// only shows that context.WithoutCancel has not taken the deadline off.
type timed struct{ context.Context }

var never = make(chan struct{})

func (timed) Done() <-chan struct{} { return never }

func deadlineOf(ctx context.Context) (deadline time.Time, limited bool) {
	deadline, limited = ctx.Value(deadlineKey{}).(time.Time)
	return deadline, limited && ctx.Done() != nil
}

func (w *world) WithDeadline(ctx context.Context, t time.Time) (context.Context, context.CancelFunc) {
	if old, limited := deadlineOf(ctx); limited && old.Before(t) {
		t = old
	}
	return timed{context.WithValue(ctx, deadlineKey{}, t)}, func() {}
}

func (w *world) chance(p float64) bool { return p > 0 && w.rand.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(max(d, 1))))
}

type event struct {
	at     time.Time
	serial int
	run    func()
}

type eventHeap []event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(x any)   { *h = append(*h, x.(event)) }
func (h eventHeap) Less(i, j int) bool {
	return h[i].at.Before(h[j].at) || h[i].at.Equal(h[j].at) && h[i].serial < h[j].serial
}

func (h *eventHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (w *world) after(d time.Duration, run func()) {
	w.serial++
	heap.Push(&w.events, event{w.now.Add(max(d, 0)), w.serial, run})
}

// runUntil reports whether done came true within the limit.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now.Add(limit); !done(); {
		if w.events[0].at.After(end) {
			w.now = end
			return false
		}
		next := heap.Pop(&w.events).(event)
		w.now = next.at
		next.run()
	}
	return true
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// panicking makes the named calls panic, every time.
func (w *world) panicking(names ...string) {
	w.checks.buggy = true
	w.intercept = func(name string) error {
		if slices.Contains(names, name) {
			panic("a bug")
		}
		return nil
	}
}

var errFault = errors.New("injected fault")

// call is every call of the engine. The checkers' own calls have no actor, and
// take no time and meet no fault.
func (w *world) call(ctx context.Context, service, name string, writes bool, effect func() error) error {
	a, _ := ctx.Value(actorKey{}).(*actor)
	if a == nil {
		return effect()
	}
	if a.crashed {
		return errFault
	}
	w.calls[name]++
	if w.chance(w.chaos.stall) {
		a.sleep(w.upTo(3 * time.Minute))
	}
	if isOver := w.stalls[name]; isOver != nil {
		delete(w.stalls, name)
		for !isOver() {
			a.sleep(time.Second)
		}
	}
	a.sleep(w.upTo(40 * time.Millisecond))
	w.noteInTrace(w.now, name)
	deadline, limited := deadlineOf(ctx)
	if w.intercept != nil {
		if err := w.intercept(name); err != nil {
			return err
		}
	}
	switch a.crashed = w.chance(w.chaos.crash); {
	case limited && !w.now.Before(deadline):
		return context.DeadlineExceeded
	case a.crashed || w.down[service] || w.chance(w.chaos.fail):
		return errFault
	case service == "azure" && w.chance(w.chaos.throttle):
		return &compute.Error{Kind: compute.Throttled, Code: "TooManyRequests", RetryAfter: w.upTo(time.Minute)}
	case service == "azure" && writes && limited && w.chance(w.chaos.landLate):
		// Azure may act on a request for as long again as its caller waited.
		w.after(w.upTo(deadline.Add(callTimeout).Sub(w.now)), func() { _ = effect() })
		a.sleep(deadline.Sub(w.now))
		return context.DeadlineExceeded
	}
	err := effect()
	if writes && w.chance(w.chaos.loseReply) {
		return errFault
	}
	return err
}
