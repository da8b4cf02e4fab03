// Package sweep finds whatever the chains of messages have left behind: overdue steps, orphans
// in Azure, and old rows. It needs no queue, and one failure stops nothing else.
package sweep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/data"
	"github.com/ebb/ebb/orchestration/internal/keeping"
	"github.com/ebb/ebb/orchestration/internal/lifecycle"
	"github.com/ebb/ebb/orchestration/internal/placement"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/schedules"
	"github.com/ebb/ebb/orchestration/internal/services"
)

// Sweeper does the periodic clean-up: it takes overdue steps, deletes orphaned pools and removes old jobs.
type Sweeper struct {
	*services.Services
	Data   *data.Store
	Keeper *keeping.Keeper
	// Reconcile runs the steps that are due for the job or cluster that a message names.
	Reconcile func(context.Context, rows.Message) error
	Schedules schedules.Desk
	// Void ends a submission that never wrote its job.
	Void func(ctx context.Context, id string, entry rows.Entry) error
}

// pass is one sweep.
type pass struct {
	Sweeper
	report job.Sweep
	began  time.Time
}

// Sweep does one round of it. What concerns billing nodes comes first, in case it runs out of time.
func (s Sweeper) Sweep(ctx context.Context, dryRun bool) job.Sweep {
	p := &pass{Sweeper: s, began: s.Now(), report: job.Sweep{DryRun: dryRun, Actions: []job.SweepAction{}}}
	live := s.Rows.Live(ctx, s.Now)
	p.fail(live.Problems...)

	slices.SortStableFunc(live.Jobs, func(a, b *rows.Job) int { return cmp.Compare(urgency(a), urgency(b)) })
	p.runOverdue(ctx, live.Jobs, func(j *rows.Job) bool { return j.Open() != nil })
	items, problems := s.inventory(ctx, live.Jobs)
	p.fail(problems...)
	for _, i := range items {
		p.tend(ctx, i)
	}
	p.runOverdueClusters(ctx)
	p.runOverdue(ctx, live.Jobs, func(j *rows.Job) bool { return j.Open() == nil })
	p.makeUpForWakeUps(ctx, live.Jobs)

	for _, id := range slices.Sorted(maps.Keys(live.Abandoned)) {
		p.act("expire", "job", id, "its submission never finished", func() error { return s.Void(ctx, id, live.Abandoned[id]) })
	}
	p.removeEntrances(ctx)
	p.finishRemovals(ctx)
	p.tidyQueue(ctx)
	p.removeOldRoles(ctx, live)
	// A live job or a schedule that could not be read may need an old upload.
	if toCome, allRead := p.runSchedules(ctx); allRead && len(live.Problems) == 0 {
		p.applyRetention(ctx, append(live.Jobs, toCome...))
	}
	return p.report
}

func (p *pass) tidyQueue(ctx context.Context) {
	placer := placement.Placer{Services: p.Services}
	keys, err := placer.Leftovers(ctx)
	if err == nil && !p.report.DryRun {
		err = placer.Drop(ctx, keys...)
	}
	p.check("tidying the queue", err)
}

// urgency is lowest for the jobs whose nodes should already be going, and highest for those that have none.
func urgency(j *rows.Job) int {
	lessUrgent := []string{lifecycle.Watch, lifecycle.Submit, lifecycle.Provision}
	if j.Open() == nil {
		return len(lessUrgent)
	}
	return slices.Index(lessUrgent, lifecycle.StepOf(j))
}

func (p *pass) fail(problems ...string) {
	for _, text := range problems {
		p.Log.Error("sweep failed in part", "step", "sweep", "error", text)
	}
	p.report.Errors = append(p.report.Errors, problems...)
}

// check reports the error, if there is one, and returns whether all went well.
func (p *pass) check(doing string, err error) (ok bool) {
	if err != nil {
		p.fail(fmt.Sprintf("%s: %v", doing, err))
	}
	return err == nil
}

// act reports an action and, unless this is a dry run or do is nil, takes it.
func (p *pass) act(action, kind, name, why string, do func() error) {
	p.report.Actions = append(p.report.Actions, job.SweepAction{Action: action, Kind: kind, Name: name, Why: why})
	if p.report.DryRun || do == nil {
		return
	}
	p.Log.Info("sweep", "step", "sweep", "action", action, kind, name, "why", why)
	p.check(action+" "+kind+" "+name, do())
}

func (p *pass) runOverdue(ctx context.Context, jobs []*rows.Job, chosen func(*rows.Job) bool) {
	for _, j := range jobs {
		message, due := j.Next()
		late := p.Now().Sub(due)
		// A void row has no target, and so no poll interval.
		if overdue := j.Void || late > j.Poll(); !overdue || !chosen(j) || ctx.Err() != nil {
			continue
		}
		why := "it is no job, and what was reserved for it is freed"
		if !j.Void {
			why = overdueText(lifecycle.StepOf(j), late)
		}
		p.act("step", "job", j.ID, why, func() error { return p.Reconcile(ctx, message) })
	}
}

// makeUpForWakeUps steps the jobs that still wait for something that has happened. Their own polls are rare.
func (p *pass) makeUpForWakeUps(ctx context.Context, live []*rows.Job) {
	byID := make(map[string]*rows.Job, len(live))
	for _, j := range live {
		byID[j.ID] = j
	}
	for _, j := range live {
		stillWaits := j.Awaits.Job != "" && !j.State.Final() && j.Due.After(p.Now())
		if stillWaits && j.Awaits.HasHappened(byID[j.Awaits.Job]) && ctx.Err() == nil {
			message, _ := j.Next()
			p.act("step", "job", j.ID, "job "+j.Awaits.Job+" has not woken it", func() error { return p.Reconcile(ctx, message) })
		}
	}
}

func (p *pass) runOverdueClusters(ctx context.Context) {
	all, _ := p.Rows.AllClusters(ctx) // The inventory has reported any error.
	for _, c := range all {
		message, due := c.Next()
		if late := p.Now().Sub(due); !c.Done() && late > c.Poll() {
			p.act("step", "cluster", c.Name, overdueText(c.State, late), func() error { return p.Reconcile(ctx, message) })
		}
	}
}

func overdueText(what string, late time.Duration) string {
	return fmt.Sprintf("%s is overdue by %v", what, late.Round(time.Second))
}
