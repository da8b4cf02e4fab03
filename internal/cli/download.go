package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/tree"
	"github.com/ebb/ebb/job"
)

// filesAtOnce is how many outputs are fetched side by side.
const filesAtOnce = 8

// download writes a job's outputs under a root, so that no name can lead out of the folder.
type download struct {
	client *client.Client
	id     string
	// stamp is the time that each file gets, by which a later download knows it. It is
	// zero while the job's outputs may still change, and nothing is then taken up again.
	stamp time.Time
	root  *os.Root
	// prefix is left out of the names.
	prefix   string
	progress *transfer
	failures unwritten

	mu sync.Mutex
	// written holds the names so far, under their lower case.
	written map[string]string
}

func (a *app) newDownload(id string, root *os.Root) *download {
	return &download{id: id, root: root, progress: a.transfer("downloading", 0), failures: unwritten{say: a.say}, written: map[string]string{}}
}

// stampOf is when the job ended, with a fraction of a second that tells it from other jobs.
// A disk that keeps only whole seconds never shows that time, and so gets every file again.
func stampOf(j job.Job) time.Time {
	if !j.Released {
		return time.Time{}
	}
	const step = 100 * time.Nanosecond // that of NTFS
	steps := 1 + int64(crc32.ChecksumIEEE([]byte(j.ID)))%int64(time.Second/step-1)
	return j.FinishedAt.Truncate(time.Second).Add(time.Duration(steps)*step - time.Second)
}

// write goes on past an output that fails, unless the server is gone. It makes the links
// last, so that nothing is written through one.
func (d *download) write(ctx context.Context, files, others []job.Output) error {
	var links []job.Output
	for _, f := range others {
		if f.Folder {
			d.note(f, d.makeFolder(f))
		} else {
			links = append(links, f)
		}
	}
	saving, ctx := errgroup.WithContext(ctx)
	saving.SetLimit(filesAtOnce)
	for _, f := range files {
		if f.Link != "" {
			links = append(links, f)
			continue
		}
		saving.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			err := d.saveFile(ctx, f)
			if isOutage(err) {
				return fmt.Errorf("%s: %w\nthe same command goes on from here", f.Path, err)
			}
			d.note(f, err)
			return nil
		})
	}
	if err := saving.Wait(); err != nil {
		return err
	}
	for _, f := range links {
		if runtime.GOOS == "windows" {
			d.failures.say("warning: %s, a link to %s, is not made on Windows", f.Path, f.Link)
		} else {
			d.note(f, d.makeLink(f))
		}
	}
	return d.failures.err()
}

func (d *download) note(f job.Output, err error) {
	if err != nil {
		d.failures.add(f.Path, err)
	}
}

// ofOneFile is a failure that neither waiting nor the other files have to do with.
type ofOneFile struct{ error }

func isOutage(err error) bool {
	_, ofDisk := errors.AsType[*fs.PathError](err)
	_, ofRename := errors.AsType[*os.LinkError](err)
	_, ofFile := errors.AsType[ofOneFile](err)
	return err != nil && !ofDisk && !ofRename && !ofFile && isTransient(err)
}

// exactName is the name that the node's disk had. Only Linux can hold one that is not text.
func exactName(text, encoded string) string {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if encoded == "" || err != nil || runtime.GOOS != "linux" {
		return text
	}
	return string(raw)
}

// setMode leaves the mode alone where the output's is not known.
func (d *download) setMode(name string, f job.Output, atLeast fs.FileMode) error {
	if f.Mode == "" {
		return nil
	}
	mode, err := strconv.ParseUint(f.Mode, 8, 32)
	if err != nil {
		return err
	}
	return d.root.Chmod(name, fs.FileMode(mode).Perm()|atLeast)
}

func (d *download) nameOf(f job.Output) string {
	return strings.TrimPrefix(exactName(f.Path, f.PathBase64), d.prefix)
}

func (d *download) makeFolder(f job.Output) error {
	name := d.nameOf(f)
	err := d.root.MkdirAll(name, 0o755)
	if err != nil {
		return err
	}
	return d.setMode(name, f, 0o700) // its files are still to be written
}

// makeRoom makes the folder of a file or link. It returns the scratch name under which
// that is made, which is the same in every download of the same content.
func (d *download) makeRoom(name string) (scratch string, err error) {
	return tree.ScratchName(name, fmt.Sprint(d.id, d.stamp.IsZero())), d.root.MkdirAll(path.Dir(name), 0o755)
}

func (d *download) makeLink(f job.Output) error {
	name := d.nameOf(f)
	scratch, err := d.makeRoom(name)
	if err == nil {
		_ = d.root.Remove(scratch) // there is one only after an interruption
		err = d.root.Symlink(exactName(f.Link, f.LinkBase64), scratch)
	}
	if err != nil {
		return err
	}
	return d.finish(scratch, name, nil)
}

// saveFile leaves what it has of a file for the next download. The file has its name
// only once it is whole.
func (d *download) saveFile(ctx context.Context, f job.Output) error {
	name := d.nameOf(f)
	if old, err := d.root.Lstat(name); err == nil && old.Size() == f.Bytes && old.ModTime().Equal(d.stamp) {
		d.progress.advance(f.Bytes, 0)
		return d.claimName(name, nil)
	}
	scratch, err := d.makeRoom(name)
	if err != nil {
		return err
	}
	resumes := !d.stamp.IsZero()
	if !resumes {
		_ = d.root.Remove(scratch) // there is one only after a kill
	}
	out, err := d.root.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	err = errors.Join(d.copyContent(ctx, f, out), out.Close())
	if resumes && isOutage(err) {
		return err
	}
	_ = d.root.Chtimes(scratch, d.stamp, d.stamp) // without it, the file is only fetched again
	return d.finish(scratch, name, cmp.Or(err, d.setMode(scratch, f, 0)))
}

// finish gives a scratch file its name, or removes it after a failure.
func (d *download) finish(scratch, name string, failure error) error {
	if failure == nil {
		failure = d.claimName(name, func() error { return d.root.Rename(scratch, name) })
	}
	if failure != nil {
		return errors.Join(failure, d.root.Remove(scratch))
	}
	return nil
}

// claimName keeps one output from replacing another on a disk that ignores case. take, if
// set, is called once the name is found free.
func (d *download) claimName(name string, take func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	folded := strings.ToLower(name)
	if other, similar := d.written[folded]; similar {
		ours, _ := d.root.Lstat(name) // a file that is not there is not the same one
		theirs, _ := d.root.Lstat(other)
		if os.SameFile(ours, theirs) {
			return ofOneFile{fmt.Errorf("this disk cannot tell its name from %s; get one of the two by itself, into another folder", other)}
		}
	}
	d.written[folded] = name
	if take == nil {
		return nil
	}
	return take()
}

// copyContent goes on from where a transfer broke off, as Azure cuts each one off after a
// few minutes. It gives up only when nothing has arrived for a while.
func (d *download) copyContent(ctx context.Context, f job.Output, out *os.File) error {
	have, err := out.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	d.progress.advance(have, 0)
	for lastArrival := time.Now(); have < f.Bytes; {
		n, err := d.client.Output(ctx, d.id, f.Path, have, io.MultiWriter(out, d.progress))
		have += n
		switch {
		case err == nil:
			return checkLength(have, f)
		case !isOutage(err):
			return err
		case n > 0:
			lastArrival = time.Now()
		case time.Since(lastArrival) > longestOutage || sleep(ctx, retryPause) != nil:
			return err
		}
	}
	return checkLength(have, f)
}

func checkLength(have int64, f job.Output) error {
	if have != f.Bytes {
		return ofOneFile{errors.New("it changed during the download; try again when the job has ended")}
	}
	return nil
}
