package simulation

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/server/access"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration"
)

// Twins are submissions with one key that are under way at once, as when a client has lost its connection and tries again.

// stalledAt begins a submission, which waits before a call. finish lets it go on, and returns its error.
func (s *story) stalledAt(call string, submission orchestration.Submission) (finish func() error) {
	var err error
	var mayGoOn, isOver bool
	s.stalls = map[string]func() bool{call: func() bool { return mayGoOn }}
	s.spawn(func(ctx context.Context) { _, err = s.engine.Submit(ctx, submission) }, func(bool) { isOver = true })
	s.await("the submission reaches "+call, func() bool { return len(s.stalls) == 0 })
	return func() error {
		mayGoOn = true
		s.await("the submission ends", func() bool { return isOver })
		return err
	}
}

// failsToStoreItsJob leaves a stalled submission no chance to undo what it has reserved.
func (s *story) failsToStoreItsJob(finish func() error) {
	s.failing("put job")
	err := finish()
	s.expect(errors.Is(err, errFault), "the slow twin did not get as far as its job's row: %v", err)
	s.failing()
}

func TestASlowTwinOfARefusedSubmissionKeepsNoneOfTheBudget(t *testing.T) {
	s := tell(t, func(c *config.Config) { c.Projects = map[string]config.Project{"lab": {MonthlyBudget: 3}} })
	const spec = "run: 600 0, size: D2s_v3, project: lab, max_cost: 2"
	twin := orchestration.Submission{Spec: []byte("{" + spec + "}"), By: s.user, IdempotencyKey: "k"}
	slow, refused := s.stalledAt("put budget", twin), s.stalledAt("put live", twin)
	rival := s.submit(spec)
	s.says(fmt.Sprint(refused()), "Budget:")
	s.cancel(rival)
	s.ends(rival, job.ReasonCanceled)
	s.run(5 * time.Second)

	s.failsToStoreItsJob(slow)
	s.sweep(false)
	budgets, err := s.engine.Admission.BudgetsOf(context.Background(), access.Named(s.user))
	s.expect(err == nil && budgets[0].ReservedUSD == 0, "with no job, the budget has %+v (%v)", budgets, err)
}

func TestASlowTwinOfAChildThatHasEndedDoesNotKeepItsFamilyAlive(t *testing.T) {
	s := tell(t, nil)
	first := s.family(driver + "max_cost: 1")
	s.ends(s.children(first, 1, task+"run: 5 0")[0], "") // This makes the family's row.
	s.await("only the first job lives", func() bool { return len(s.store.rows["live"]) == 1 })
	twin := orchestration.Submission{Spec: []byte("{" + task + "run: 600 0}"), By: s.user, Parent: first, IdempotencyKey: "k"}
	slow := s.stalledAt("put family", twin)
	child, err := s.engine.Submit(context.Background(), twin)
	s.expect(err == nil, "%v", err)
	s.cancel(child.ID)
	s.await("the child is released", func() bool { return s.store.rows["live"][child.ID].ETag == "" })

	s.failsToStoreItsJob(slow)
	s.cancel(first)
	f := s.familyEnds(first)
	s.expect(f.Jobs == 3 && f.Canceled == 2, "%+v", f)
}
