package agent

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ebb/ebb/internal/agent/supervise"
	"github.com/ebb/ebb/internal/node"
)

// errTerminated means that the agent itself got SIGTERM.
var errTerminated = errors.New("the agent was told to end, as when its node is taken away")

// limits know when the job's processes must be gone. The agent keeps them by
// itself, so they hold while ebb is down.
type limits struct {
	times node.Times

	mu sync.Mutex
	// started is when the job's own code could start, or zero.
	started time.Time
	// run is how long that code has.
	run time.Duration
	// backstop is when Azure takes the nodes away.
	backstop time.Time
	// heldUntil is when the work's own limit ends it, if it has one. No later backstop changes that.
	heldUntil time.Time
}

func newLimits(times node.Times, backstop time.Time) *limits {
	l := &limits{times: times, run: times.Run}
	if times.Hold > 0 {
		l.heldUntil = time.Now().Add(times.Hold)
	}
	l.moveBackstop(backstop)
	return l
}

func (l *limits) start(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started = at
}

func (l *limits) startedAt() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.started
}

func (l *limits) moveBackstop(to time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.heldUntil.IsZero() && l.heldUntil.Before(to) {
		to = l.heldUntil
	}
	if to.After(l.backstop) {
		l.backstop = to
	}
}

func (l *limits) lengthen(run time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.run = max(l.run, run)
}

func (l *limits) backstopAt() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.backstop
}

// deadline is the end of the job's time, unless the backstop is too near for that.
func (l *limits) deadline() (at time.Time, forBackstop bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lastMoment, timeUp := l.backstop.Add(-l.times.Reserve), l.started.Add(l.run)
	if l.started.IsZero() || lastMoment.Before(timeUp) {
		return lastMoment, true
	}
	return timeUp, false
}

// lastWords is the moment that a process gets even with no grace.
const lastWords = 200 * time.Millisecond

// stopping is how processes are ended when the job has to end before they have.
func (l *limits) stopping() supervise.Ending {
	deadline, _ := l.deadline()
	return supervise.Ending{Grace: max(min(l.times.Grace, time.Until(deadline)), 0) + lastWords}
}

// watch returns a context that ends when the job must. Its cause is an outcome,
// or else errTerminated.
func (a *agent) watch(terminated context.Context) context.Context {
	job, stop := context.WithCancelCause(context.Background())
	context.AfterFunc(terminated, func() { stop(errTerminated) })
	// These are apart, so that a request which hangs cannot delay the deadline.
	go func() { stop(a.awaitDeadline(job)) }()
	go func() { stop(a.awaitStopBlob(job)) }()
	if a.Spot {
		go func() { stop(a.awaitEviction(job)) }()
	}
	go a.readNotices(a.calls.life)
	a.stopJob = stop
	return job
}

func (a *agent) awaitDeadline(job context.Context) error {
	for job.Err() == nil {
		left, forBackstop := a.timeBeforeSIGTERM()
		if left <= a.Times.Reserve {
			a.lookForLaterBackstop(job)
			left, forBackstop = a.timeBeforeSIGTERM()
		}
		if left > 0 {
			sleep(job, min(left, a.Times.Tick))
			continue
		}
		end := node.End{Cause: node.CauseDeadline, Rank: a.rank}
		if forBackstop {
			end.Detail = node.NearBackstop
		}
		return outcome{end}
	}
	return nil
}

func (a *agent) timeBeforeSIGTERM() (left time.Duration, forBackstop bool) {
	deadline, forBackstop := a.limits.deadline()
	return time.Until(deadline) - a.Times.Grace, forBackstop
}

// lookForLaterBackstop reads what ebb writes once Azure has accepted a later one, as after an extension.
func (a *agent) lookForLaterBackstop(job context.Context) {
	ctx, cancel := context.WithTimeout(job, a.Times.Reserve/4)
	defer cancel()
	text, _ := a.azure.Read(ctx, node.UntilBlob) // without it, the backstop stays
	backstop, run, err := node.ParseLimits(string(text))
	if err == nil {
		a.limits.moveBackstop(backstop)
		a.limits.lengthen(run)
	}
}

// awaitStopBlob is woken by a notice. It also looks by itself now and then, in case that is lost.
func (a *agent) awaitStopBlob(job context.Context) error {
	for pause := 8 * a.Times.Tick; job.Err() == nil; {
		line, err := a.azure.Read(job, node.StopBlob)
		if err == nil {
			a.heardStop.Store(true)
			return outcome{node.ParseEnd(line)}
		}
		select {
		case <-job.Done():
		case <-a.woken:
			pause = a.Times.Tick
		case <-time.After(pause):
		}
	}
	return nil
}
