package upload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/tree"
)

// These decide how a tree is cut. Other values would make trees that any release can
// read, but that share few parts with those already stored.
const (
	// packedBelow is the size from which a file has parts of its own.
	packedBelow = 1 << 20
	// An index ends at about every cutEvery'th path, chosen by the path alone. So a file
	// that comes or goes changes its own index and pack, and leaves the others as they were.
	cutEvery                  = 192
	leastEntries, mostEntries = 64, 512
	// mostOwnParts keeps the index of a very large file small.
	mostOwnParts = 256
	// A list ends once it names this many parts.
	listLength = 1000
)

// readersAtOnce is how many parts are hashed side by side.
const readersAtOnce = 8

// Tree is a source that has been read. It must be closed.
type Tree struct {
	*Source
	ID    tree.Hash
	root  tree.Root
	lists []tree.List
	// spool holds all the indexes, in order, and starts says where each list's begin.
	spool   *os.File
	starts  []int64
	spooled int64
}

// Close removes the tree's temporary file.
func (t *Tree) Close() {
	t.spool.Close()
	os.Remove(t.spool.Name())
}

// section is an index whose hashes are being worked out.
type section struct {
	tree.Index
	packed   int64
	ownParts int
	hashing  sync.WaitGroup
}

type scan struct {
	*Tree
	readers *errgroup.Group
	read    func(bytes int64)
	open    *section
	// closed passes the sections on in their order.
	closed chan *section
}

// Scan reads all of the source. read is told how far it has come, from any goroutine.
func (s *Source) Scan(ctx context.Context, read func(bytes int64)) (*Tree, error) {
	spool, err := os.CreateTemp("", "ebb-indexes-")
	if err != nil {
		return nil, err
	}
	// Where that can be done to an open file, it leaves none behind even after a kill.
	_ = os.Remove(spool.Name())
	t := &Tree{Source: s, spool: spool, root: tree.Root{V: tree.Format, File: node.Name(s.file), Lists: []tree.Hash{}}}
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(readersAtOnce)
	run := &scan{Tree: t, readers: readers, read: read, open: &section{}, closed: make(chan *section, 2*readersAtOnce)}

	listed := make(chan error, 1)
	go func() { listed <- run.listAll() }()
	walkErr := s.walk(ctx, func(e tree.Entry) error { return run.add(ctx, e) }, func(string) {})
	run.cut(ctx)
	close(run.closed)
	err = cmp.Or(readers.Wait(), walkErr, <-listed)
	if err != nil {
		t.Close()
		return nil, err
	}
	for _, list := range t.lists {
		t.root.Lists = append(t.root.Lists, tree.HashOf(tree.Encode(list)))
	}
	t.ID = tree.HashOf(tree.Encode(t.root))
	return t, nil
}

func (s *scan) add(ctx context.Context, e tree.Entry) error {
	if e.IsFile() {
		s.root.Files, s.root.Bytes = s.root.Files+1, s.root.Bytes+e.Bytes
	}
	if e.Bytes >= packedBelow {
		s.addLarge(ctx, e)
	} else {
		if s.open.packed+e.Bytes > tree.PartSize {
			s.cut(ctx)
		}
		s.open.Entries, s.open.packed = append(s.open.Entries, e), s.open.packed+e.Bytes
	}
	count := len(s.open.Entries)
	chosenByPath := count >= leastEntries && crc32.ChecksumIEEE([]byte(e.Path))%cutEvery == 0
	if chosenByPath || count >= mostEntries {
		s.cut(ctx)
	}
	return nil
}

func (s *scan) addLarge(ctx context.Context, e tree.Entry) {
	for total := int((e.Bytes + tree.PartSize - 1) / tree.PartSize); e.First < total; e.First += len(e.Parts) {
		if s.open.ownParts == mostOwnParts {
			s.cut(ctx)
		}
		e.Parts = make([]tree.Hash, min(total-e.First, mostOwnParts-s.open.ownParts))
		s.open.Entries, s.open.ownParts = append(s.open.Entries, e), s.open.ownParts+len(e.Parts)
		for i := range e.Parts {
			s.hash(ctx, &e.Parts[i], s.ownPart(e, i))
		}
	}
}

// cut closes the open section.
func (s *scan) cut(ctx context.Context) {
	if len(s.open.Entries) == 0 {
		return
	}
	if s.open.packed > 0 {
		s.hash(ctx, &s.open.Pack, s.packOf(s.open.Index))
	}
	s.closed <- s.open
	s.open = &section{}
}

// hash has a reader fill in one of the open section's hashes.
func (s *scan) hash(ctx context.Context, into *tree.Hash, part content) {
	section := s.open
	section.hashing.Add(1)
	s.readers.Go(func() error {
		defer section.hashing.Done()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		sum := sha256.New()
		err := part.writeTo(sum)
		*into = tree.Hash(sum.Sum(nil))
		s.read(part.size)
		return err
	})
}

// listAll stores each index once its hashes are in, and enters it in a list.
func (s *scan) listAll() (err error) {
	for section := range s.closed {
		section.hashing.Wait()
		last := len(s.lists) - 1
		if last < 0 || len(s.lists[last].Indexes)+len(s.lists[last].Contents) >= listLength {
			s.lists, s.starts, last = append(s.lists, tree.List{}), append(s.starts, s.spooled), last+1
		}
		data, list := tree.Encode(section.Index), &s.lists[last]
		list.Indexes = append(list.Indexes, tree.HashOf(data))
		for hash := range s.contentsOf(section.Index) {
			list.Contents = append(list.Contents, hash)
		}
		n, writeErr := s.spool.Write(append(data, '\n'))
		s.spooled, err = s.spooled+int64(n), cmp.Or(err, writeErr)
	}
	return err
}

// content is a part that is still in the user's files.
type content struct {
	size int64
	// about names the file, or the first of several.
	about   string
	writeTo func(io.Writer) error
}

// contentsOf yields the parts that an index names.
func (s *Source) contentsOf(index tree.Index) iter.Seq2[tree.Hash, content] {
	return func(yield func(tree.Hash, content) bool) {
		if index.Pack != (tree.Hash{}) && !yield(index.Pack, s.packOf(index)) {
			return
		}
		for _, e := range index.Entries {
			for i, hash := range e.Parts {
				if !yield(hash, s.ownPart(e, i)) {
					return
				}
			}
		}
	}
}

func (s *Source) ownPart(e tree.Entry, i int) content {
	offset, length := e.Span(i)
	return content{length, s.pathOf(e.Path), func(w io.Writer) error { return s.copyFile(w, e.Path, offset, length) }}
}

func (s *Source) packOf(index tree.Index) (pack content) {
	var packed []tree.Entry
	for _, e := range index.Entries {
		if e.IsPacked() && e.Bytes > 0 {
			packed, pack.size = append(packed, e), pack.size+e.Bytes
		}
	}
	pack.about = s.pathOf(packed[0].Path)
	if len(packed) > 1 {
		pack.about = fmt.Sprintf("a file from %s to %s", pack.about, s.pathOf(packed[len(packed)-1].Path))
	}
	pack.writeTo = func(w io.Writer) error {
		for _, e := range packed {
			if err := s.copyFile(w, e.Path, 0, e.Bytes); err != nil {
				return err
			}
		}
		return nil
	}
	return pack
}

type copyBuffer [256 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// copyFile takes as much as the file had when it was listed. One that has grown since,
// such as a log, is thus sent as it was then.
func (s *Source) copyFile(w io.Writer, name node.Name, offset, length int64) error {
	file, err := os.Open(s.pathOf(name))
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	n, err := io.CopyBuffer(w, io.NewSectionReader(file, offset, length), buffer[:])
	if err == nil && n < length {
		return changed(file.Name())
	}
	return err
}

func changed(what string) error {
	return errors.New(what + " changed while ebb was reading it; try again when nothing writes there, or list it in " + ignoreFile)
}
