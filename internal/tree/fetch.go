package tree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ebb/ebb/internal/node"
)

// partsAtOnce is how many parts are fetched side by side. Each has a buffer of PartSize.
const partsAtOnce = 8

// Fetcher puts trees on a disk. It fetches nothing that the disk has already, so after
// an interruption it goes on where it was.
type Fetcher struct {
	// Read copies a blob, which must have that hash, into the buffer. It does its own retrying.
	Read func(ctx context.Context, blob string, hash Hash, into *bytes.Buffer) error
	Root *os.Root
	// Done, if set, is told of content that is in place, from any goroutine.
	Done func(bytes int64)
	// Unwritten, if set, is told of each entry that cannot be written, and the others go
	// on. Otherwise the first one ends the fetch.
	Unwritten func(name node.Name, err error)
}

// Verify refuses a blob that is not what its name says.
func Verify(blob string, hash Hash, data []byte) error {
	if HashOf(data) != hash {
		return fmt.Errorf("the blob %s is damaged", blob)
	}
	return nil
}

var buffers = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, PartSize+bytes.MinRead)) }}

// WithBuffer lends out an empty buffer that can take a part.
func WithBuffer(use func(*bytes.Buffer) error) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	return use(buffer)
}

func (f Fetcher) decode(ctx context.Context, blob string, hash Hash, v any) error {
	var data bytes.Buffer
	err := f.Read(ctx, blob, hash, &data)
	if err != nil {
		return err
	}
	return json.Unmarshal(data.Bytes(), v)
}

// ReadRoot says what a tree holds.
func (f Fetcher) ReadRoot(ctx context.Context, id Hash) (Root, error) {
	var data bytes.Buffer
	err := f.Read(ctx, RootBlob(id), id, &data)
	if err != nil {
		return Root{}, err
	}
	return ParseRoot(data.Bytes())
}

// fetch is one call of Fetch.
type fetch struct {
	Fetcher
	workers *errgroup.Group
	// nameOf turns a path in the tree into one on the disk.
	nameOf func(node.Name) node.Name
	// large is the file whose parts are being handed out, and unfinished all that may be open.
	large      *largeFile
	unfinished sync.Map
}

// Fetch puts a folder's content under the name to. A single file gets that name, unless
// it ends in a slash or is ".", and then goes into that folder.
func (f Fetcher) Fetch(ctx context.Context, id Hash, root Root, to string) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(partsAtOnce + 1) // One more walks the tree.
	run := &fetch{Fetcher: f, workers: workers, nameOf: func(name node.Name) node.Name { return node.Name(path.Join(to, string(name))) }}
	if intoFolder := strings.HasSuffix(to, "/") || path.Clean(to) == "."; root.File != "" && !intoFolder {
		run.nameOf = func(node.Name) node.Name { return node.Name(path.Clean(to)) }
	}
	defer run.closeUnfinished()
	workers.Go(func() error { return run.walk(ctx, id, root, to) })
	return workers.Wait()
}

func (f *fetch) walk(ctx context.Context, id Hash, root Root, to string) error {
	if root.File == "" {
		// An empty folder has no entry at all.
		if err := f.Root.MkdirAll(path.Clean(to), 0o755); err != nil {
			return err
		}
	}
	for number, hash := range root.Lists {
		var list List
		if err := f.decode(ctx, ListBlob(id, number), hash, &list); err != nil {
			return err
		}
		for _, hash := range list.Indexes {
			var index Index
			if err := f.decode(ctx, PartBlob(hash), hash, &index); err != nil {
				return err
			}
			if err := f.handOut(ctx, index); err != nil {
				return err
			}
		}
	}
	return nil
}

// handOut makes an index's folders and links, and gives its content to the workers.
func (f *fetch) handOut(ctx context.Context, index Index) error {
	var packed []Entry
	for _, e := range index.Entries {
		e.Path = f.nameOf(e.Path)
		var err error
		switch {
		case e.IsPacked():
			packed = append(packed, e)
		case e.IsFile():
			err = f.handOutParts(ctx, e)
		default:
			err = f.wrote(e, Place(f.Root, e.Entry, nil))
		}
		if err != nil {
			return err
		}
	}
	if len(packed) > 0 {
		f.workers.Go(func() error { return f.unpack(ctx, index.Pack, packed) })
	}
	return ctx.Err()
}

// wrote returns an error of the disk's only if that is to end the fetch.
func (f *fetch) wrote(e Entry, err error) error {
	if err != nil && f.Unwritten != nil {
		f.Unwritten(e.Path, err)
		return nil
	}
	return err
}

func (f *fetch) done(bytes int64) {
	if f.Done != nil {
		f.Done(bytes)
	}
}

func (f *fetch) unpack(ctx context.Context, pack Hash, files []Entry) error {
	if f.holdsAll(pack, files) {
		for _, e := range files {
			restore(f.Root, e)
			f.done(e.Bytes)
		}
		return nil
	}
	return WithBuffer(func(content *bytes.Buffer) (err error) {
		if pack != (Hash{}) {
			err = f.Read(ctx, PartBlob(pack), pack, content)
		}
		for _, e := range files {
			if err != nil {
				break
			}
			if e.Bytes < 0 || e.Bytes > int64(content.Len()) {
				return fmt.Errorf("the pack %s is shorter than its index says", pack)
			}
			err = f.wrote(e, Place(f.Root, e.Entry, bytes.NewReader(content.Next(int(e.Bytes)))))
			setTime(f.Root, e)
			f.done(e.Bytes)
		}
		return err
	})
}

// holdsAll reports whether the disk has the very files of a pack.
func (f *fetch) holdsAll(pack Hash, files []Entry) bool {
	sum := sha256.New()
	for _, e := range files {
		file := openIfSameSize(f.Root, e)
		if file == nil {
			return false
		}
		_, err := io.Copy(sum, file)
		file.Close()
		if err != nil {
			return false
		}
	}
	return Hash(sum.Sum(nil)) == pack
}

// openIfSameSize returns nil unless there is a plain file that might be the entry.
func openIfSameSize(root *os.Root, e Entry) *os.File {
	info, err := root.Lstat(string(e.Path))
	if err != nil || !info.Mode().IsRegular() || info.Size() != e.Bytes {
		return nil
	}
	file, _ := root.Open(string(e.Path)) // one that cannot be read is replaced
	return file
}
