package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ebb/ebb/internal/agent/appender"
	"github.com/ebb/ebb/internal/agent/checkpoint"
	"github.com/ebb/ebb/internal/agent/supervise"
	"github.com/ebb/ebb/internal/node"
)

// saver keeps the checkpoint of the node's directory, or of an index's. A nil one does nothing.
type saver struct {
	*checkpoint.Keeper
	agent *agent
	log   io.Writer
	// stop ends the rounds, and returns when the last is over.
	stop func()
	// lastWhole is the latest round of this attempt that every node has saved.
	lastWhole int
	// lastProblem keeps the log from repeating itself.
	lastProblem string
}

func (a *agent) newSaver(group, dir string, log io.Writer) *saver {
	if a.Checkpoint == nil {
		return nil
	}
	keeper := &checkpoint.Keeper{Checkpoint: *a.Checkpoint, Storage: a.azure, Dir: dir, Group: group, Attempt: a.Attempt, Nodes: 1, Progress: a.madeProgress}
	if group == node.NodesGroup {
		keeper.Rank, keeper.Nodes = a.rank, a.Gang
	}
	return &saver{Keeper: keeper, agent: a, log: log, stop: func() {}}
}

// cutsFile is where the supervisors note what they have cut short.
func (a *agent) cutsFile() string { return filepath.Join(a.scriptsDir(), "cuts") }

func (a *agent) makeCutsFile() error {
	if a.Checkpoint == nil {
		return nil
	}
	return os.WriteFile(a.cutsFile(), nil, 0o644)
}

// start has a round at each multiple of the period, so that all nodes have theirs together.
func (s *saver) start(job context.Context, since time.Time) {
	if s == nil || len(s.Patterns) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(job)
	stopped := make(chan struct{})
	s.stop = func() {
		cancel()
		<-stopped
	}
	go func() {
		defer close(stopped)
		for {
			round := int(time.Since(since)/s.Every) + 1
			sleep(ctx, time.Until(since.Add(time.Duration(round)*s.Every)))
			if ctx.Err() != nil {
				return
			}
			s.saveRound(ctx, round)
		}
	}()
}

func (s *saver) saveRound(ctx context.Context, round int) {
	// A job that happens to be writing misses a round, which is worth a word only if it goes on.
	const roundsWorthAWord = 3
	err := s.Save(ctx, round)
	if err == nil {
		whole, pruneErr := s.Prune(ctx) // the next round prunes what is left
		if pruneErr == nil && whole.Attempt == s.Attempt {
			s.lastWhole = whole.Number
		}
	}
	switch {
	case ctx.Err() != nil || round-s.lastWhole < roundsWorthAWord:
	case err != nil:
		s.report(fmt.Sprintf("the checkpoint is not being saved: %v", err))
	case s.Rank == 0:
		s.report("the checkpoint is not being saved by every node; their logs say why")
	}
}

// finish follows once the job's processes are gone. After a crash, nothing says which files are whole.
func (s *saver) finish(end node.End) {
	if s == nil || len(s.Patterns) == 0 {
		return
	}
	s.stop()
	exitedInOrder := end.Cause == node.CauseExit && end.Code <= node.BySignal
	if !exitedInOrder && !end.Interrupted() {
		return
	}
	ctx := context.Background()
	err := s.agent.insist(ctx, func() error { return s.SaveLast(ctx, supervise.ReadCuts(s.agent.cutsFile())) })
	if err != nil {
		s.report(fmt.Sprintf("the last checkpoint was not saved, so the one before it stands, if there is one: %v", err))
		return
	}
	_, _ = s.Prune(ctx) // what stays goes with the job
}

func (s *saver) hasRound() bool {
	return s != nil && s.Restore[s.Group].Nodes > 0
}

func (s *saver) halt() {
	if s != nil {
		s.stop()
	}
}

// forget is for an index that has succeeded. It waits until that is on record, or the index could run again.
func (s *saver) forget(tickets *appender.Appender) {
	if s != nil && s.HasStored() && tickets.Flush() == nil {
		_ = s.Forget(context.Background()) // what stays goes with the job
	}
}

func (s *saver) report(problem string) {
	if problem != s.lastProblem {
		s.lastProblem = problem
		say(s.log, "%s", problem)
		s.agent.warn(problem)
	}
}
