package orchestration

import (
	"context"
	"errors"
	"fmt"

	"github.com/ebb/ebb/orchestration/internal/lifecycle"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/view"
)

func (s *jobSteps) callWebhook(ctx context.Context, e lifecycle.CallWebhook) error {
	world := s.engine.world
	if !e.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = world.Clock.WithDeadline(ctx, e.Deadline)
		defer cancel()
	}
	j := view.Job(s.Job, world.Now())
	return s.post(ctx, e.Name, s.ID, map[string]any{"type": "job.finished", "timestamp": j.FinishedAt, "data": map[string]any{
		"id": j.ID, "name": j.Name, "project": j.Spec.Project, "state": j.State, "reason": j.Reason, "message": j.Message,
		"exit_code": j.ExitCode, "cost_usd": j.CostUSD, "released": j.Released,
	}})
}

// warnWebhook gives each warning an id of its own, so that none passes for a repeat of another notice.
func (s *jobSteps) warnWebhook(ctx context.Context, e lifecycle.WarnWebhook) error {
	now, a := s.engine.world.Now(), s.Attempts[len(s.Attempts)-1]
	j := view.Job(s.Job, now)
	return s.post(ctx, e.Name, fmt.Sprint(s.ID, "-limit-", a.WarnedOf.Unix()), map[string]any{"type": "job.near_limit", "timestamp": now, "data": map[string]any{
		"id": j.ID, "name": j.Name, "project": j.Spec.Project, "state": j.State, "message": e.Text,
		"limit": a.Limit, "stops_at": a.WarnedOf, "cost_usd": j.CostUSD,
	}})
}

func (s *jobSteps) post(ctx context.Context, name, id string, notice map[string]any) error {
	world := s.engine.world
	hook, found := world.Config.Webhooks[name]
	if !found {
		return errors.New("it is no longer in the configuration")
	}
	return world.Within(ctx, lifecycle.WebhookTimeout, func(ctx context.Context) error { return world.Post(ctx, hook, id, rows.Encode(notice)) })
}
