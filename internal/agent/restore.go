package agent

import (
	"context"
	"os"
	"time"

	"github.com/ebb/ebb/internal/agent/checkpoint"
	"github.com/ebb/ebb/internal/node"
)

// restoreOwn puts back the node's saved work. In an array, each index does that for itself.
func (a *agent) restoreOwn(ctx context.Context) error {
	if a.Array != nil {
		return nil
	}
	a.saver = a.newSaver(node.NodesGroup, a.workDir, a.log)
	return a.restore(ctx, a.workDir, a.ownPart(), a.saver)
}

// restore puts back the outputs of a job that this one resumes, and then the checkpoint.
func (a *agent) restore(ctx context.Context, dir, part string, s *saver) error {
	if outputs := a.Resumed[part]; len(outputs) > 0 {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		if err := a.fetchInputs(ctx, root, outputs); err != nil {
			return a.failure(node.CauseData, "cannot restore the outputs of the job that this one resumes: %v", err)
		}
	}
	if s == nil {
		return nil
	}
	var restored checkpoint.Restored
	err := a.insist(ctx, func() (err error) {
		restored, err = s.PutBack(ctx)
		return err
	})
	if err != nil {
		return a.failure(node.CauseData, "cannot restore the checkpoint (%v); `ebb retry` with no --resume starts afresh", err)
	}
	if restored.Files > 0 {
		say(s.log, "restored the checkpoint of %s", restored.Taken.Format(time.RFC3339))
	}
	return nil
}
