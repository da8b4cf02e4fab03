package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/ebb/ebb/internal/agent/transfer"
	"github.com/ebb/ebb/internal/node"
)

const (
	// mostFiles are held open at once.
	mostFiles = 10_000
	// inMemory is how much is read at once, so that small files may change while they are sent.
	inMemory = 32 << 20
	// A set is taken after a calm of longestCalm, or of ever less if the job allows none.
	longestCalm, shortestCalm = 5 * time.Second, 20 * time.Millisecond
)

// notWhole says why the files cannot be saved just now.
type notWhole struct {
	path node.Name
	why  string
}

func (e notWhole) Error() string { return e.path.Text() + " " + e.why }

func isNotWhole(err error) bool {
	_, is := errors.AsType[notWhole](err)
	return is
}

// item is one thing in a snapshot. Only a file has more than its Entry.
type item struct {
	node.Entry
	info fs.FileInfo
	// file keeps its content even if the job renames another over it, or deletes it.
	file *os.File
	// copied is the content, if it was small.
	copied *bytes.Reader
}

// snapshot is what the patterns named at one moment.
type snapshot []item

func (s snapshot) close() {
	for _, item := range s {
		if item.file != nil {
			item.file.Close()
		}
	}
}

func (s snapshot) equals(other snapshot) bool {
	return slices.EqualFunc(s, other, func(a, b item) bool { return a.Entry == b.Entry && (!a.IsFile() || isUnchanged(a.info, b.info)) })
}

// look opens the files. What the head has lent this node is not its own to save, until it changes.
func (k *Keeper) look() (s snapshot, err error) {
	entries, err := transfer.Find(k.Dir, k.Patterns)
	if len(entries) > mostFiles {
		err = fmt.Errorf("%w: it has %d files, and the limit is %d; pack them into an archive", errUnusable, len(entries), mostFiles)
	}
	entries = slices.DeleteFunc(entries, func(entry node.Entry) bool { return k.isAsLent(string(entry.Path)) })
	for i := 0; i < len(entries) && err == nil; i++ {
		next := item{Entry: entries[i]}
		if next.IsFile() {
			err = next.open(k.onDisk(string(next.Path)))
		}
		s = append(s, next)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = notWhole{"a file", "came and went"}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (i *item) open(name string) (err error) {
	if i.file, err = os.Open(name); err != nil {
		return err
	}
	if i.info, err = i.file.Stat(); err != nil {
		return err
	}
	i.Bytes = i.info.Size()
	if isBeingWritten(i.file) {
		return notWhole{i.Path, "is open for writing"}
	}
	return nil
}

// awaitCalm returns a snapshot that has stayed the same for a while. A job often writes
// several files in a row, and the longest pause that it makes is the best sign that it is done.
func (k *Keeper) awaitCalm(ctx context.Context) (snapshot, error) {
	var before snapshot
	var since time.Time
	why := error(notWhole{"the checkpoint", "keeps changing"})
	for began := time.Now(); ; {
		calm := k.calmAfter(time.Since(began))
		now, err := k.look()
		switch {
		case err != nil && !isNotWhole(err):
			return nil, err
		case err != nil:
			why, since = err, time.Time{}
		case since.IsZero() || !now.equals(before):
			before, since = now, time.Now()
		case time.Since(since) >= calm:
			return now, nil
		}
		now.close()
		select {
		case <-ctx.Done():
			return nil, why
		case <-time.After(pauseBetweenLooks(calm, time.Since(began))):
		}
	}
}

// calmAfter is how long the files must stay the same, once a save has waited that long. It
// falls evenly to shortestCalm over the first half of the period.
func (k *Keeper) calmAfter(waited time.Duration) time.Duration {
	patience := k.Every / 2
	patienceLeft := max(1-float64(waited)/float64(patience), 0)
	return max(time.Duration(patienceLeft*float64(min(longestCalm, patience))), shortestCalm)
}

// pauseBetweenLooks shrinks with the calm that is asked for, and grows again for files that never come to rest.
func pauseBetweenLooks(calm, waited time.Duration) time.Duration {
	const looksPerCalm, waitPerPause = 10, 1000
	backOff := min(waited/waitPerPause, time.Second)
	return max(calm/looksPerCalm, backOff, shortestCalm/2)
}

// copySmall reads the files that are new, as far as they fit.
func (k *Keeper) copySmall(s snapshot) error {
	room := int64(inMemory)
	for i := range s {
		item := &s[i]
		if !item.IsFile() || item.Bytes > room || isUnchanged(k.read[item.Path].info, item.info) {
			continue
		}
		data, err := io.ReadAll(io.NewSectionReader(item.file, 0, item.Bytes))
		err = cmp.Or(item.checkUnchanged(), err)
		if err != nil {
			return err
		}
		item.copied, room = bytes.NewReader(data), room-item.Bytes
	}
	return nil
}

func (i *item) checkUnchanged() error {
	now, err := i.file.Stat()
	if err == nil && !isUnchanged(i.info, now) {
		return notWhole{i.Path, "was written to while it was read"}
	}
	return err
}
