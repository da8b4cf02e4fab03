package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ebb/ebb/internal/agent/cloud"
	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/sources"
	"github.com/ebb/ebb/internal/tree"
)

const (
	inputsAtOnce = 16
	// piecesAtOnce bounds the memory of all the files that are under way.
	piecesAtOnce = 8
)

// Source is what package cloud offers for inputs.
type Source interface {
	Get(ctx context.Context, url string, span cloud.Span) (cloud.Content, error)
	List(ctx context.Context, folder, marker string) (blobs []cloud.Listed, next string, err error)
}

// Filler puts a job's inputs under Root.
type Filler struct {
	Source Source
	Root   *os.Root
	// Store is the URL under which the trees are.
	Store string
	Cache *Cache
	// A request that fails is repeated after Tick, for as long as Stall.
	Tick, Stall time.Duration

	memory *semaphore.Weighted
}

// inputError says which input could not be put in place.
type inputError struct {
	Path node.Name
	Err  error
}

func (e *inputError) Error() string {
	if e.Path == "." {
		return fmt.Sprintf("cannot fetch the working directory's files (%v)", e.Err)
	}
	return fmt.Sprintf("cannot fetch the input %s (%v)", e.Path.Text(), e.Err)
}

func (e *inputError) Unwrap() error { return e.Err }

func naming(input node.Input, err error) error {
	if _, named := errors.AsType[*inputError](err); err == nil || named {
		return err
	}
	return &inputError{input.Path, err}
}

// Fill lets a later input replace the files of an earlier tree or folder. The first
// failure ends it, with an *inputError.
func (f *Filler) Fill(ctx context.Context, inputs []node.Input) error {
	f.memory = semaphore.NewWeighted(piecesAtOnce * tree.PartSize)
	var single []file
	for _, input := range inputs {
		var fetchWhole func(context.Context, node.Input) error
		switch {
		case input.Tree != "":
			fetchWhole = f.fetchTree
		case sources.IsFolder(input.URL):
			fetchWhole = f.fetchFolder
		default:
			single = append(single, fileOf(input))
			continue
		}
		err := f.fetchAll(ctx, single)
		if err == nil {
			err = naming(input, fetchWhole(ctx, input))
		}
		if err != nil {
			return err
		}
		single = nil
	}
	return f.fetchAll(ctx, single)
}

func (f *Filler) fetchAll(ctx context.Context, files []file) error {
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.SetLimit(inputsAtOnce)
	for _, file := range files {
		fetching.Go(func() error {
			if !file.IsFile() {
				return naming(file.Input, tree.Place(f.Root, file.Entry, nil))
			}
			return naming(file.Input, f.fetchFile(ctx, file))
		})
	}
	return fetching.Wait()
}

// fetchFolder takes a page of blobs at a time, however many there are.
func (f *Filler) fetchFolder(ctx context.Context, input node.Input) error {
	count := 0
	for marker, more := "", true; more; more = marker != "" {
		var blobs []cloud.Listed
		err := f.persist(ctx, func() (err error) {
			var next string
			blobs, next, err = f.Source.List(ctx, input.URL, marker)
			if err == nil {
				marker = next
			}
			return err
		})
		if err != nil {
			return err
		}
		var files []file
		for _, blob := range blobs {
			if blob.Name != "" && !filepath.IsLocal(blob.Name) {
				return fmt.Errorf("the blob %.200q would lie outside the folder", blob.Name)
			}
			entry := node.Entry{Path: node.Name(path.Join(string(input.Path), blob.Name)), Bytes: blob.Size, Folder: blob.Folder}
			files = append(files, file{Input: node.Input{Entry: entry, URL: blob.URL}, version: blob.Version, measured: true})
		}
		count += len(files)
		err = f.fetchAll(ctx, files)
		if err != nil {
			return err
		}
	}
	if count == 0 {
		return errors.New("no blob is in that folder")
	}
	return nil
}

func (f *Filler) fetchTree(ctx context.Context, input node.Input) error {
	var id tree.Hash
	err := id.UnmarshalText([]byte(input.Tree))
	if err != nil {
		return err
	}
	read := func(ctx context.Context, blob string, hash tree.Hash, into *bytes.Buffer) error {
		return f.readOfTree(ctx, cmp.Or(input.Store, f.Store), blob, hash, into)
	}
	fetcher := tree.Fetcher{Read: read, Root: f.Root, Done: f.Cache.placed}
	root, err := fetcher.ReadRoot(ctx, id)
	if err == nil {
		err = f.Cache.expect(root.Bytes)
	}
	if err != nil {
		return err
	}
	return fetcher.Fetch(ctx, id, root, string(input.Path))
}

func (f *Filler) readOfTree(ctx context.Context, store, blob string, hash tree.Hash, into *bytes.Buffer) error {
	// An earlier job may have changed anything on this disk.
	if f.Cache.read(hash, into) && tree.HashOf(into.Bytes()) == hash {
		return nil
	}
	err := f.persist(ctx, func() error {
		content, err := f.Source.Get(ctx, store+blob, cloud.Span{})
		if err != nil {
			return err
		}
		defer content.Close()
		into.Reset()
		_, err = into.ReadFrom(io.LimitReader(content, tree.PartSize+1))
		return err
	})
	if err == nil {
		err = tree.Verify(blob, hash, into.Bytes())
	}
	if err == nil {
		f.Cache.keep(hash, into.Bytes())
	}
	return err
}

// persist repeats a request until it works, or cannot, or has failed for too long.
func (f *Filler) persist(ctx context.Context, request func() error) error {
	var firstFailure time.Time
	for {
		err := request()
		if err == nil || cloud.Lasting(err) || errors.Is(err, errChanged) {
			return err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if time.Since(firstFailure) > f.Stall {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(f.Tick):
		}
	}
}
