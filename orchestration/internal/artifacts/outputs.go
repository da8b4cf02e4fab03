package artifacts

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"

	"github.com/ebb/ebb/internal/blobs"
	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/outputs"
	"github.com/ebb/ebb/internal/problem"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

const outputsPage = 1000

// outputsAreFinal reports whether no node can add to them any more.
func outputsAreFinal(j *rows.Job) bool {
	a := j.Open()
	mayGrow := a != nil && j.OwesTally(a)
	return j.State.Final() && !mayGrow
}

func (s *Store) outputsOf(ctx context.Context, j *rows.Job) (*outputs.Set, error) {
	if set, cached := s.finalOutputs.Get(j.ID); cached {
		return set, nil
	}
	set, err := s.readOutputs(ctx, j, nil)
	if err == nil && outputsAreFinal(j) {
		s.finalOutputs.Add(j.ID, set)
	}
	return set, err
}

// Tally returns the outputs that were not kept, and the open attempt's status that it went by.
// The job's code may have started since the last step that read the status.
func (s *Store) Tally(ctx context.Context, j *rows.Job) (missing []string, status *node.Status, err error) {
	status, err = s.Status(ctx, j)
	if err != nil {
		return nil, nil, err
	}
	set, err := s.readOutputs(ctx, j, status)
	if err != nil {
		return nil, nil, err
	}
	return set.Missing(), status, nil
}

// readOutputs also goes by a status of the open attempt that the row has not taken in yet.
func (s *Store) readOutputs(ctx context.Context, j *rows.Job, status *node.Status) (*outputs.Set, error) {
	inherited, err := s.inheritedAttempts(ctx, j)
	if err != nil {
		return nil, err
	}
	where := outputs.Job{Patterns: j.Spec.Outputs, Attempts: inherited}
	for _, a := range j.Attempts {
		attempt := outputs.Attempt{Folder: j.Folder(a)}
		startIsStored := a.Agent != nil && !a.Agent.Started.IsZero()
		startIsNews := a == j.Open() && status != nil && !status.Started.IsZero()
		if startIsStored || startIsNews {
			attempt.Parts = s.owedParts(j, a)
		}
		where.Attempts = append(where.Attempts, attempt)
	}
	return outputs.Load(ctx, s.Blobs, where)
}

// owedParts are those of the nodes that ran the job's code in a directory of their own.
// An index of an array owes its part only once it has begun to send it.
func (s *Store) owedParts(j *rows.Job, a *rows.Attempt) []string {
	private := j.Spec.Shared == ""
	if private && j.Progress != nil {
		return nil
	}
	onEveryNode := node.LaunchesOnEach(j.Spec.Launcher)
	parts := []string{""}
	for rank := 1; private && onEveryNode && rank < j.CandidateOf(a).Shape.Count(); rank++ {
		parts = append(parts, node.PartOfNode(rank))
	}
	return parts
}

// Outputs returns a page of a job's outputs, from the path after cursor on.
func (s *Store) Outputs(ctx context.Context, id, cursor string) (job.Outputs, error) {
	j, err := s.Rows.VisibleJob(ctx, id)
	if err != nil {
		return job.Outputs{}, err
	}
	set, err := s.outputsOf(ctx, j)
	if err != nil {
		return job.Outputs{}, err
	}
	page := job.Outputs{Outputs: []job.Output{}}
	items, more := set.Page(cursor, outputsPage)
	for _, item := range items {
		view := outputs.View(item.Entry)
		if file, hasContent := set.File(view.Path); hasContent {
			view.Bytes, view.Mode = file.Bytes, outputs.View(file.Entry).Mode
			page.Outputs = append(page.Outputs, view)
		} else {
			page.Others = append(page.Others, view)
		}
		if more {
			page.Next = view.Path
		}
	}
	return page, nil
}

// Output opens one of a job's outputs at an offset. A link gives the file that it leads to.
func (s *Store) Output(ctx context.Context, id, name string, offset int64) (io.ReadCloser, error) {
	j, err := s.Rows.VisibleJob(ctx, id)
	if err != nil {
		return nil, err
	}
	noSuchOutput := problem.New(http.StatusNotFound, "job %s has no output %.200q", id, name)
	if !fs.ValidPath(name) || name == "." {
		return nil, noSuchOutput
	}
	// Most are plain files of the last attempt, which need no manifest to be found.
	blob, err := s.Blobs.Open(ctx, j.FolderOf(len(j.Attempts)).Blob(node.OutputBlob(node.Name(name))), offset)
	if !errors.Is(err, blobs.ErrNotFound) {
		return blob, err
	}
	set, err := s.outputsOf(ctx, j)
	if err != nil {
		return nil, err
	}
	file, found := set.File(name)
	if !found {
		return nil, noSuchOutput
	}
	blob, err = s.Blobs.Open(ctx, file.Blob, offset)
	if errors.Is(err, blobs.ErrNotFound) {
		return nil, noSuchOutput
	}
	return blob, err
}
