package artifacts

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

const defaultCheckpointEvery = 10 * time.Minute

// addSavedWork tells the agents where to save, and what to start from. A shared directory
// outlasts the nodes, and has later files than any checkpoint.
func (s *Store) addSavedWork(ctx context.Context, j *rows.Job, to *node.Assignment) error {
	if j.Spec.Shared != "" {
		directory := j.SharedDirectory()
		to.SharedName, to.FilledBy = directory.Name, directory.FilledBy
		return nil
	}
	rounds, resumed := map[string]node.StoredRound{}, map[string][]node.Input{}
	if isStored := j.ID != ""; isStored && len(j.Spec.Checkpoint) > 0 {
		if err := s.addRounds(ctx, j, rounds); err != nil {
			return err
		}
	}
	// A job that was stopped before it had saved anything passes on what it was given.
	for later := j; later.Spec.Origin.Resume; {
		old, err := s.Rows.Origin(ctx, later)
		if err != nil {
			return err
		}
		if err := errors.Join(s.addRounds(ctx, old, rounds), s.addOutputs(ctx, old, j, resumed)); err != nil {
			return err
		}
		later = old
	}
	to.Resumed = resumed
	if len(j.Spec.Checkpoint)+len(rounds) > 0 {
		to.Checkpoint = &node.Checkpoint{
			Patterns: j.Spec.Checkpoint, Every: cmp.Or(time.Duration(j.Spec.CheckpointEvery), defaultCheckpointEvery),
			Folder: s.Blobs.URL(j.Root() + node.CheckpointsOf(j.ID)), Restore: rounds,
		}
	}
	return nil
}

// HasSavedWork reports whether a job that is being submitted would find anything to resume from.
func (s *Store) HasSavedWork(ctx context.Context, j *rows.Job) (bool, error) {
	var found node.Assignment
	switch err := s.addSavedWork(ctx, j, &found); {
	case err != nil:
		return false, err
	case len(found.Resumed) > 0:
		return true, nil
	case found.Checkpoint == nil:
		return false, nil
	}
	// Nodes save a round also when the job has written none of its files.
	round := found.Checkpoint.Restore[node.NodesGroup]
	folder := j.Root() + strings.TrimPrefix(round.Folder, s.Blobs.URL(j.Root()))
	for rank := range round.Nodes {
		if isEmpty, err := s.isEmptySet(ctx, folder+round.SetBlob(rank)); err != nil || !isEmpty {
			return true, err
		}
	}
	return false, nil
}

// isEmptySet reads only as much as an empty one has.
func (s *Store) isEmptySet(ctx context.Context, blob string) (bool, error) {
	const enough = 1024
	data, _, err := s.ReadBlob(ctx, blob, 0, enough)
	var set node.Set
	return json.Unmarshal(data, &set) == nil && len(set.Files) == 0, err
}

// partPrefix starts the path of an output of a node other than the head, or of an index.
var partPrefix = regexp.MustCompile(`^(node-)?(\d+)/`)

// addOutputs adds the old job's outputs for each part that has none yet and is still to run. Those that
// belong to its checkpoint come only from there, since an output is kept even if it is half written.
func (s *Store) addOutputs(ctx context.Context, old, j *rows.Job, resumed map[string][]node.Input) error {
	set, err := s.outputsOf(ctx, old)
	if err != nil {
		return err
	}
	var succeeded []int
	if j.Progress != nil {
		succeeded, _, _ = j.IndexesByResult()
	}
	fromLater := maps.Clone(resumed)
	for _, item := range set.Select("", ".") {
		part := ""
		if match := partPrefix.FindStringSubmatch(string(item.Path)); match != nil {
			number, _ := strconv.Atoi(match[2]) // The pattern allows only digits.
			isIndex, isNode := old.Progress != nil, match[1] != "" && number < old.Candidates[0].Shape.Count()
			if isIndex && has(succeeded, number) {
				continue
			} else if isIndex || isNode {
				part = match[0]
			}
		}
		item.Path = item.Path[len(part):]
		if fromLater[part] == nil && !isUnder(old.Spec.Checkpoint, string(item.Path)) {
			resumed[part] = append(resumed[part], s.inputOf(item))
		}
	}
	return nil
}

// isUnder reports whether a pattern names the path, or a folder that holds it.
func isUnder(patterns []string, name string) bool {
	for _, pattern := range patterns {
		pattern = path.Clean(pattern)
		if pattern == "." {
			return true
		}
		for at := name; at != "."; at = path.Dir(at) {
			// A pattern that is no valid glob may still be a path.
			if matches, _ := doublestar.Match(pattern, at); matches || pattern == at {
				return true
			}
		}
	}
	return false
}

// addRounds adds a job's newest whole round for each group that has none yet.
func (s *Store) addRounds(ctx context.Context, j *rows.Job, rounds map[string]node.StoredRound) error {
	folder := j.Root() + node.CheckpointsOf(j.ID)
	listed, err := s.Blobs.List(ctx, folder+node.SetsPrefix)
	var names []string
	for _, info := range listed {
		names = append(names, strings.TrimPrefix(info.Name, folder))
	}
	for group, round := range node.NewestWhole(names) {
		if _, fromLater := rounds[group]; !fromLater {
			rounds[group] = node.StoredRound{Round: round, Folder: s.Blobs.URL(folder)}
		}
	}
	return err
}
