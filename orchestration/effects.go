package orchestration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/orchestration/internal/lifecycle"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

func (s *jobSteps) act(ctx context.Context) (unsaved error) {
	world := s.engine.world
	bug := world.Guard(func() error {
		unsaved = s.performAll(ctx)
		return nil
	})
	if unsaved != nil {
		return unsaved
	}
	if bug != nil {
		s.actAfterPanic(ctx, bug)
	}
	for _, event := range s.decision.News {
		world.Log.Info(event.Message, "job", s.ID, "step", event.Step)
	}
	return nil
}

// performAll fails only if the row cannot be stored.
func (s *jobSteps) performAll(ctx context.Context) error {
	for i, stored := 0, len(s.decision.Effects); i < len(s.decision.Effects); i++ {
		// A result may add effects, such as a teardown after a refusal. Those need their intent stored too,
		// or another instance would take the teardown for somebody else's.
		if i == stored {
			if err := s.saveChanges(ctx); err != nil {
				return err
			}
			stored = len(s.decision.Effects)
		}
		effect := s.decision.Effects[i]
		s.decision.Apply(effect, s.resultOf(ctx, effect))
	}
	return nil
}

// actAfterPanic takes in no result, because doing so is what panicked.
func (s *jobSteps) actAfterPanic(ctx context.Context, bug error) {
	s.decideAfterPanic(bug)
	if err := s.save(ctx); err != nil {
		s.engine.world.BestEffort(s.Job, err)
		return
	}
	for _, effect := range s.decision.Effects {
		s.resultOf(ctx, effect)
	}
}

// resultOf performs an effect, and logs its failure.
func (s *jobSteps) resultOf(ctx context.Context, effect lifecycle.Effect) (result lifecycle.Result) {
	world := s.engine.world
	result.Err = world.Guard(func() error {
		result = s.perform(ctx, effect)
		return result.Err
	})
	result.At = world.Now()
	world.BestEffort(s.Job, result.Err)
	return result
}

// perform has the effects in the order of the five steps.
func (s *jobSteps) perform(ctx context.Context, effect lifecycle.Effect) (result lifecycle.Result) {
	placer, files := s.engine.placement, s.engine.Artifacts
	switch e := effect.(type) {
	case lifecycle.JoinQueue:
		result.Err = errors.Join(placer.Join(ctx, s.Job, e.IsFirst), s.unlistIfOver(ctx, rows.Queue, s.QueueKey()))
	case lifecycle.DropFromQueue:
		result.Err = placer.Drop(ctx, e.Keys...)
	case lifecycle.LeaveQueues:
		result.Err = placer.Admitted(ctx, s.Job)
	case lifecycle.ReserveNodes:
		result.Granted, result.Err = placer.Reserve(ctx, s.Job, e.Target, e.Pool)
	case lifecycle.TakeWarmPool:
		result.Offer, result.Err = placer.Take(ctx, s.Job, e.Work, e.From)
	case lifecycle.EvictWarmPool:
		result.Err = placer.Evict(ctx, s.Job, e.Of)
	case lifecycle.RememberRefusal:
		result.Err = placer.RememberRefusal(ctx, s.Job, &s.Candidates[e.Candidate])
	case lifecycle.CreatePool:
		result.Operation, result.Err = s.createPool(ctx, e)

	case lifecycle.SetBackstop:
		result.Err = s.setBackstop(ctx, e)
	case lifecycle.Launch:
		result = s.launch(ctx, e)
	case lifecycle.ClaimAttempt:
		result.Granted, result.Err = files.Claim(ctx, s.Job)

	case lifecycle.TellBackstop:
		result.Err = files.Tell(ctx, s.Job, node.UntilBlob, []byte(node.FormatLimits(e.Backstop, time.Duration(e.Run))), e.Deadline)
	case lifecycle.TellAllowance:
		result.Err = files.Tell(ctx, s.Job, node.AllowanceBlob, e.Allowance.Encode(), e.Deadline)
	case lifecycle.TellAgain:
		for _, effect := range e.Effects {
			result.Err = errors.Join(result.Err, s.perform(ctx, effect).Err)
		}
	case lifecycle.RenewAccess:
		result.Signed, result.Err = files.RenewAccess(ctx, s.Job)
	case lifecycle.CreateEntrance:
		result.Err = s.createEntrance(ctx, e.Rank)
	case lifecycle.TellRelayTerms:
		result.Err = files.Tell(ctx, s.Job, node.RelayTermsBlob(e.Rank), e.Terms.Encode(), e.Deadline)
	case lifecycle.CopyOutput:
		result.Copied, result.Err = files.CopyOutput(ctx, s.Job, s.ref())

	case lifecycle.AskToStop:
		result.Err = files.AskToStop(ctx, s.Job)
	case lifecycle.OfferPool:
		result.Err = errors.Join(placer.Offer(ctx, s.Job), s.unlistIfOver(ctx, rows.WarmJobs, s.ID))
	case lifecycle.KeepDiagnosis:
		result.Err = files.KeepDiagnosis(ctx, s.Job, s.ref())
	case lifecycle.RemovePass:
		result.Err = files.RemovePass(ctx, s.Job)
	case lifecycle.DeleteEntrance:
		result.Err = s.deleteEntrance(ctx, e.Rank)
	case lifecycle.DeleteWork:
		result.Err = s.delete(ctx, s.backend().DeleteWork)
	case lifecycle.DeletePool:
		result.Err = s.delete(ctx, s.backend().DeletePool)

	case lifecycle.ClaimShare:
		result.Drawn, result.Err = placer.Claim(ctx, s.Job, e.Claim)
	case lifecycle.TendFamily:
		result.Err = placer.TendFamily(ctx, s.Job)
	case lifecycle.LeaveFamily:
		result.Err = placer.LeaveFamily(ctx, s.Job)

	case lifecycle.PassNodes:
		result.Err = placer.Pass(ctx, s.Job, e.Target, e.Pool, e.To)
	case lifecycle.WakeChildren:
		result.Err = s.wakeChildren(ctx)
	case lifecycle.FollowNamesake:
		result.Err = s.follow(ctx, e.ID)
	case lifecycle.CallWebhook:
		result.Err = s.callWebhook(ctx, e)
	case lifecycle.WarnWebhook:
		result.Err = s.warnWebhook(ctx, e)
	case lifecycle.AlertStuck:
		s.engine.world.Log.Error("teardown stuck", "job", s.ID, "step", lifecycle.Cleanup, "pool", e.Pool, "error", e.Why)
	case lifecycle.FailForPanic:
	default:
		panic(fmt.Sprintf("no step performs %T", effect))
	}
	return result
}
