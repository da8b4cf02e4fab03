package slurmcli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/ebb/ebb/job"
)

// A job whose folder was sent along writes its files on a node. Nothing stays running on this
// computer to fetch them. So sbatch leaves a note, and whichever command first sees the job
// ended fetches them before it says so.

// noteOf names the file that holds the folder to which a job's files go back. It is "" for a
// user who has no cache folder.
func noteOf(j job.Job) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "ebb", "slurm", filepath.Base(j.ID))
}

func (s *Session) expectBack(j job.Job, dir string) {
	note := noteOf(j)
	if err := errors.Join(os.MkdirAll(filepath.Dir(note), 0o700), os.WriteFile(note, []byte(dir), 0o600)); err != nil {
		s.remark("warning: the job's files will not come back by themselves (%v); `ebb get %d` fetches them", err, j.Number)
		return
	}
	s.remark("this folder is not on a mount of the nodes, so it was sent along; the job's files come back once squeue or sacct sees it ended")
}

// isExpected is true of a job whose files are still to come back.
func isExpected(j job.Job) bool {
	_, err := os.Stat(noteOf(j))
	return err == nil
}

func (s *Session) bringBack(ctx context.Context, j job.Job) {
	if !j.State.Final() || !j.Released || !isExpected(j) {
		return
	}
	note := noteOf(j)
	lock := flock.New(filepath.Join(filepath.Dir(note), "lock"))
	err := lock.Lock()
	defer lock.Close()
	dir, gone := os.ReadFile(note)
	if gone != nil {
		return // Another command has just done it.
	}
	if err == nil {
		err = s.Server.Fetch(ctx, j, string(dir))
	}
	if err != nil {
		fmt.Fprintf(s.Err, "%s: warning: not all files of job %d came back (%s); `ebb get %[2]d` fetches them\n", s.name, j.Number, printable(err.Error()))
	}
	if ctx.Err() == nil {
		_ = os.Remove(note) // otherwise they are only fetched again
	}
}
