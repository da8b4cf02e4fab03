package artifacts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path"
	"regexp"
	"slices"

	"github.com/ebb/ebb/internal/archive"
	"github.com/ebb/ebb/internal/problem"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

// uploadPrefix starts a workdir that names an upload by its id.
const uploadPrefix = "upload:"

var uploadRef = regexp.MustCompile(`^` + uploadPrefix + `([0-9a-f]{64})$`)

// UploadWorkdir is what a spec's workdir says to use the upload with that id.
func UploadWorkdir(id string) string { return uploadPrefix + id }

// UploadBlob names the blob of a spec's workdir. ok is false for anything but an upload.
func UploadBlob(workdir string) (name string, ok bool) {
	m := uploadRef.FindStringSubmatch(workdir)
	if m == nil {
		return "", false
	}
	return "uploads/" + m[1], true
}

// Upload checks and stores a packed working directory. It is named by its
// content, so that a repeated submission has the same spec.
func (s *Store) Upload(ctx context.Context, body io.Reader, user string) (job.Upload, error) {
	spool, err := os.CreateTemp("", "ebb-upload-")
	if err != nil {
		return job.Upload{}, err
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(spool, hash), io.LimitReader(body, archive.MaxBytes+1))
	if err != nil {
		return job.Upload{}, err
	}
	if size > archive.MaxBytes {
		return job.Upload{}, archive.ErrTooLarge
	}
	if err := archive.Check(io.NewSectionReader(spool, 0, size)); err != nil {
		return job.Upload{}, problem.Field("workdir", "%v", err)
	}
	upload := job.Upload{ID: hex.EncodeToString(hash.Sum(nil)), Bytes: size}
	upload.Workdir = UploadWorkdir(upload.ID)
	if err := s.Rows.Ensure(ctx, rows.Uploads, rows.TimeKey(s.Now())+"-"+upload.ID, rows.Entry{}); err != nil {
		return job.Upload{}, err
	}
	name, _ := UploadBlob(upload.Workdir)
	if err := s.noteSender(ctx, name, user); err != nil {
		return job.Upload{}, err
	}
	return upload, s.Blobs.Put(ctx, name, io.NewSectionReader(spool, 0, size))
}

// HasUpload reports whether an upload's blob is there. It reads none of it.
func (s *Store) HasUpload(ctx context.Context, name string) (bool, error) {
	return s.HasBlob(ctx, name, archive.MaxBytes)
}

func (s *Store) noteSender(ctx context.Context, blob, user string) error {
	if !s.Rules().Restrict() {
		return nil
	}
	return rows.Update(ctx, s.Rows, rows.Sendings, path.Base(blob), func(senders *rows.Senders) (write bool, _ error) {
		isNews := !slices.Contains(senders.Users, user)
		senders.V, senders.Users = rows.Format, append(senders.Users, user)
		return isNews, nil
	})
}

// SendersOf is empty for an upload from before access was restricted.
func (s *Store) SendersOf(ctx context.Context, blob string) ([]string, error) {
	var senders rows.Senders
	_, err := s.Rows.Read(ctx, rows.Sendings, path.Base(blob), &senders)
	return senders.Users, err
}
