package artifacts

import (
	"bytes"
	"context"
	"maps"
	"strings"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/protocol/blobref"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/spec/indexes"
	"github.com/ebb/ebb/internal/store/blobs"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

// These are the small blobs through which ebb and the agents of a job's open attempt talk.

// longestReport bounds what is read of an end marker or a status.
const longestReport = 4096

// End returns the nodes' end marker, or nil if there is none.
func (s *Store) End(ctx context.Context, j *rows.Job) (*node.End, error) {
	data, found, err := s.ReadBlob(ctx, j.Folder(j.Open()).Blob(node.EndBlob), 0, longestReport)
	if !found {
		return nil, err
	}
	return new(node.ParseEnd(data)), nil
}

// Status returns what the head node has said, which is the zero Status at first.
func (s *Store) Status(ctx context.Context, j *rows.Job) (*node.Status, error) {
	data, _, err := s.ReadBlob(ctx, j.Folder(j.Open()).Blob(node.StatusBlob), 0, longestReport)
	if err != nil {
		return nil, err
	}
	return new(node.ParseStatus(data)), nil
}

// Credits returns how many the nodes have drawn for their transfers.
func (s *Store) Credits(ctx context.Context, j *rows.Job) (int64, error) {
	name := j.Folder(j.Open()).Blob(node.CreditsBlob)
	listed, err := s.Blobs.List(ctx, name)
	if len(listed) == 0 || listed[0].Name != name {
		return 0, err
	}
	return listed[0].Size, err
}

// mostResults is more than the lines of 50,000 indexes.
const mostResults = 1 << 20

// IndexResults returns the whole lines of an array's results that the row has not taken in.
func (s *Store) IndexResults(ctx context.Context, j *rows.Job) ([]byte, error) {
	a := j.Open()
	data, _, err := s.ReadBlob(ctx, j.Folder(a).Tickets(), a.ResultsRead, mostResults)
	return data[:bytes.LastIndexByte(data, '\n')+1], err
}

// ExitCodes gives an array's failed indexes, as ranges, by the code of each one's last run.
func (s *Store) ExitCodes(ctx context.Context, j *rows.Job) (map[int]string, error) {
	last := map[int]int{}
	for _, a := range j.Attempts {
		data, _, err := s.ReadBlob(ctx, j.Folder(a).Tickets(), 0, mostResults)
		if err != nil {
			return nil, err
		}
		maps.Insert(last, rows.Results(data))
	}
	for _, index := range j.IndexesIn(j.Progress.Canceled) {
		delete(last, index)
	}
	_, failed, _ := j.IndexesByResult()
	byCode, ranges := map[int][]int{}, map[int]string{}
	for _, index := range failed {
		byCode[last[index]] = append(byCode[last[index]], index)
	}
	delete(byCode, 0)
	for code, list := range byCode {
		ranges[code] = indexes.Ranges(list)
	}
	return ranges, nil
}

// AskToStop has the agents end the job's code.
func (s *Store) AskToStop(ctx context.Context, j *rows.Job) error {
	err := s.Tell(ctx, j, node.StopBlob, []byte(node.StopRequest), s.Now().Add(j.Margin()))
	if err != nil || !j.Open().Agent.IsWatchable() {
		return err
	}
	return s.Announce(ctx, j, node.Notice{Stop: true})
}

// Announce adds to the notices that the agents keep reading.
func (s *Store) Announce(ctx context.Context, j *rows.Job, notice node.Notice) error {
	return s.Within(ctx, j.Margin(), func(ctx context.Context) error {
		return s.Blobs.Append(ctx, j.Folder(j.Open()).Blob(node.NoticesBlob), blobs.AnyLength, notice.Encode())
	})
}

// Tell replaces one of the blobs that the open attempt's agents read.
func (s *Store) Tell(ctx context.Context, j *rows.Job, blob string, data []byte, deadline time.Time) error {
	return s.By(ctx, deadline, func(ctx context.Context) error {
		return s.Blobs.Put(ctx, j.Folder(j.Open()).Blob(blob), bytes.NewReader(data))
	})
}

// Claim takes the claim without which the head node starts nothing, unless that node has it.
func (s *Store) Claim(ctx context.Context, j *rows.Job) (granted bool, err error) {
	name := j.Folder(j.Open()).Blob(node.ClaimBlob(0))
	err = s.Within(ctx, j.Margin(), func(ctx context.Context) error {
		if err := s.Blobs.PutOnce(ctx, name, []byte(node.Withdrawn)); err != nil {
			return err
		}
		holder, _, err := s.ReadBlob(ctx, name, 0, longestReport)
		granted = string(holder) == node.Withdrawn
		return err
	})
	return granted, err
}

// KeepDiagnosis saves what Azure knows of a failure as a part of the job's log. It gets a
// short time, because logs are not worth nodes that bill.
func (s *Store) KeepDiagnosis(ctx context.Context, j *rows.Job, ref compute.Ref) error {
	return s.Within(ctx, j.Margin(), func(ctx context.Context) error {
		text, err := s.Backend(j.Target()).Logs(ctx, ref)
		if len(text) == 0 {
			return err
		}
		// Another step may have kept them, and then deleted the nodes that had more to say.
		name := j.Folder(j.Open()).Log(azureLog)
		if kept, _ := s.Blobs.List(ctx, name); len(kept) > 0 {
			return nil
		}
		return s.Blobs.Put(ctx, name, strings.NewReader(blobref.HideSignatures(string(text))))
	})
}

// HasKey reports whether one of the open attempt's nodes has made up that key.
func (s *Store) HasKey(ctx context.Context, j *rows.Job, key string) (bool, error) {
	if !j.Open().OwnStorage || !j.Open().WasLaunched() {
		return false, nil
	}
	_, found, err := s.ReadBlob(ctx, j.Folder(j.Open()).Blob(node.KeyBlob(key)), 0, 1)
	return found, err
}
