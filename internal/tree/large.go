package tree

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"sync"
)

// largeFile is one that is written part by part, in any order. It has its own name only
// once it is whole. Until then it is a scratch file, which a later fetch takes up again.
type largeFile struct {
	Entry
	root *os.Root
	// old is the file that has the name now, if it has the right size.
	old *os.File

	mu      sync.Mutex
	scratch *os.File
	// resumed means that the scratch file was there before.
	resumed bool
	// inOld holds the offsets of the parts that old has right.
	inOld []int64
	// left is how many bytes are still to come.
	left int64
	err  error
}

// ScratchName is where a file is put together. It is short, because the file's own name
// may be as long as a name can be. version keeps the scratch of other content apart.
func ScratchName(name, version string) string {
	return path.Join(path.Dir(name), fmt.Sprintf(".%.8x.ebb-part", sha256.Sum256([]byte(path.Base(name)+"/"+version))))
}

func (l *largeFile) scratchName() string { return ScratchName(string(l.Path), "") }

func (f *fetch) handOutParts(ctx context.Context, e Entry) error {
	if e.First == 0 {
		f.large = &largeFile{Entry: e, root: f.Root, old: openIfSameSize(f.Root, e), left: e.Bytes}
		_, err := f.Root.Lstat(f.large.scratchName())
		f.large.resumed = err == nil
		f.unfinished.Store(f.large, nil)
	}
	file := f.large
	if file == nil || file.Path != e.Path {
		return fmt.Errorf("the tree has no beginning of %s", e.Path.Text())
	}
	for i, part := range e.Parts {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		offset, length := e.Span(i)
		f.workers.Go(func() error { return f.fetchPart(ctx, file, part, offset, length) })
	}
	return nil
}

func (f *fetch) fetchPart(ctx context.Context, file *largeFile, part Hash, offset, length int64) error {
	if !file.has(part, offset, length) {
		err := WithBuffer(func(content *bytes.Buffer) error {
			err := f.Read(ctx, PartBlob(part), part, content)
			if err == nil {
				file.write(content.Bytes(), offset)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	f.done(length)
	last, err := file.count(length)
	if last {
		f.unfinished.Delete(file)
		err = cmp.Or(err, file.finish())
		file.close()
	}
	if last || f.Unwritten == nil {
		return f.wrote(file.Entry, err)
	}
	return nil
}

func (f *fetch) closeUnfinished() {
	for file := range f.unfinished.Range {
		file.(*largeFile).close()
	}
}

func holds(file *os.File, part Hash, offset, length int64) bool {
	sum := sha256.New()
	_, err := io.Copy(sum, io.NewSectionReader(file, offset, length))
	return err == nil && Hash(sum.Sum(nil)) == part
}

// has reports whether the part need not be fetched. That is also so once the file has failed.
func (l *largeFile) has(part Hash, offset, length int64) bool {
	if l.old != nil && holds(l.old, part, offset, length) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.inOld = append(l.inOld, offset)
		return true
	}
	scratch := l.open()
	return scratch == nil || (l.resumed && holds(scratch, part, offset, length))
}

// open returns the scratch file, or nil after a failure.
func (l *largeFile) open() *os.File {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.scratch == nil && l.err == nil {
		l.err = l.root.MkdirAll(path.Dir(string(l.Path)), 0o755)
	}
	if l.scratch == nil && l.err == nil {
		l.scratch, l.err = l.root.OpenFile(l.scratchName(), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if l.err != nil {
		return nil
	}
	return l.scratch
}

func (l *largeFile) write(content []byte, offset int64) {
	if scratch := l.open(); scratch != nil {
		_, err := scratch.WriteAt(content, offset)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.err = cmp.Or(l.err, err)
	}
}

// count says whether that part was the last, and how writing has gone so far.
func (l *largeFile) count(length int64) (last bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.left -= length
	return l.left == 0, l.err
}

// finish leaves an old file alone if all of it was right.
func (l *largeFile) finish() error {
	if l.err != nil {
		return l.err
	}
	if l.scratch == nil {
		_ = l.root.Remove(l.scratchName()) // there is one only after an interruption
		restore(l.root, l.Entry)
		return nil
	}
	for _, offset := range l.inOld {
		_, err := io.Copy(io.NewOffsetWriter(l.scratch, offset), io.NewSectionReader(l.old, offset, PartSize))
		if err != nil {
			return err
		}
	}
	l.old.Close() // Windows cannot replace an open file
	err := errors.Join(l.scratch.Truncate(l.Bytes), l.scratch.Close())
	if err == nil {
		err = l.root.Rename(l.scratchName(), string(l.Path))
	}
	if err == nil {
		restore(l.root, l.Entry)
	}
	return err
}

// close may be repeated, and a file that was never opened is no trouble to it.
func (l *largeFile) close() {
	l.old.Close()
	l.scratch.Close()
}
