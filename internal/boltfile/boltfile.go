// Package boltfile opens the database files of a local stack.
package boltfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ebb/ebb/internal/diskfull"
)

// Meta is the bucket that holds the file's format. Its name is no valid key of
// a partition or a queue.
var Meta = []byte("$meta")

const (
	// laterPause is how long WriteLater waits for another writer's commit, before it makes its own.
	laterPause = 20 * time.Millisecond
	// retryPause is how long WriteLater waits after a failed commit.
	retryPause = 2 * time.Second
	// lockWait gives a process that is just ending the time to free the file.
	lockWait = 2 * time.Second
)

// Two syncs cost more than many changes do. So once a commit has had a crowd of writers, the next
// one waits a moment for more of them. A few writers, who would only lose by that, never wait.
const (
	crowd      = 8
	crowdPause = time.Millisecond
)

// pageSize has room for two rows of jobs, which is the least that bbolt puts in a page. It applies to new
// files, since a file records its own.
const pageSize = 8 << 10

// File is a database whose writers share their syncs.
type File struct {
	*bolt.DB
	// turn is held by the writer that commits for all.
	turn chan struct{}
	// crowded says whether the last commit had a crowd. It belongs to the holder of turn.
	crowded bool

	mu sync.Mutex
	// waiting has the changes for the next commit, in the order of their arrival.
	waiting []*write

	// dir is the file's folder, which is named when its disk is full.
	dir string
	// closed ends the retries of WriteLater.
	closed    chan struct{}
	closeOnce sync.Once
}

// write is one change. Its err may be read once done is closed.
type write struct {
	change func(*bolt.Tx) error
	err    error
	done   chan struct{}
}

// Write returns once the change is on disk. Changes that arrive during a commit
// go into the next one together, so one that fails must have changed nothing.
// bbolt's own Batch would make a lone writer wait for company.
func (f *File) Write(change func(*bolt.Tx) error) error {
	return f.await(f.add(change))
}

// StartWrite is Write in two halves. The change comes before any that is written after this
// call, and is on disk once await has returned without an error.
func (f *File) StartWrite(change func(*bolt.Tx) error) (await func() error) {
	w := f.add(change)
	return func() error { return f.await(w) }
}

// WriteLater has the change go with the next commit, or soon in one of its own,
// and calls after once it is on disk. A change that fails is tried again until the
// file is closed, and is lost only then.
func (f *File) WriteLater(change func(*bolt.Tx) error, after func()) {
	w := f.add(change)
	go func() {
		select {
		case <-w.done:
		case <-time.After(laterPause):
		}
		for err := f.await(w); err != nil; err = f.Write(change) {
			select {
			case <-f.closed:
				return
			case <-time.After(retryPause):
			}
		}
		after()
	}()
}

// Close commits what waits, and frees the file for another process.
func (f *File) Close() error {
	f.closeOnce.Do(func() { close(f.closed) })
	f.turn <- struct{}{}
	f.commit()
	return f.DB.Close()
}

func (f *File) add(change func(*bolt.Tx) error) *write {
	w := &write{change: change, done: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting = append(f.waiting, w)
	return w
}

// await waits until another writer has committed w, or else takes the turn and commits it.
func (f *File) await(w *write) error {
	// A writer that is done must not take the turn, as the second select might have it do.
	select {
	case <-w.done:
		return w.err
	default:
	}
	select {
	case <-w.done:
	case f.turn <- struct{}{}:
		f.commit()
	}
	return w.err
}

// commit writes all the changes that wait, and tells their writers. The caller holds the turn,
// which commit gives back only after that.
func (f *File) commit() {
	defer func() { <-f.turn }()
	if f.crowded {
		time.Sleep(crowdPause)
	}
	runtime.Gosched() // Other writers may be about to arrive.
	f.mu.Lock()
	batch := f.waiting
	f.waiting = nil
	f.mu.Unlock()
	f.crowded = len(batch) >= crowd
	if len(batch) == 0 {
		return
	}
	err := errors.New("the commit was cut short by a panic")
	defer func() {
		for _, w := range batch {
			w.err = cmp.Or(err, w.err)
			close(w.done)
		}
	}()
	err = f.Update(func(tx *bolt.Tx) error {
		for _, w := range batch {
			w.err = w.change(tx)
		}
		return nil
	})
	err = diskfull.Explain(f.dir, err)
}

// collectLessOften suits the garbage collector to a database that is mapped. The data is outside
// the heap, which is then so small that Go would collect it all the time.
func collectLessOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}

// Open opens or makes a file of the given format, for this process alone.
func Open(path, format string) (*File, error) {
	collectLessOften()
	dir := filepath.Dir(path)
	_, err := os.Stat(path)
	isNew := errors.Is(err, fs.ErrNotExist)
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		Timeout: lockWait, PageSize: pageSize, NoStatistics: true,
		// The list of free pages is then rebuilt on opening, and not written by each commit.
		NoFreelistSync: true, FreelistType: bolt.FreelistMapType,
	})
	err = diskfull.Explain(dir, err)
	if isNew && diskfull.Is(err) {
		// bbolt would refuse the half-written file for good.
		return nil, errors.Join(err, os.RemoveAll(path))
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another ebb; stop it, or choose another --dir", path)
	} else if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	err = db.Update(func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucketIfNotExists(Meta)
		if err != nil {
			return err
		}
		if found := meta.Get([]byte("format")); found != nil && string(found) != format {
			return fmt.Errorf("%s has format %q, and this release reads %q; use a newer ebb", path, found, format)
		}
		return meta.Put([]byte("format"), []byte(format))
	})
	if err != nil {
		return nil, errors.Join(diskfull.Explain(dir, err), db.Close())
	}
	return &File{DB: db, turn: make(chan struct{}, 1), dir: dir, closed: make(chan struct{})}, nil
}
