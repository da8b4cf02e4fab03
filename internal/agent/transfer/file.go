package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ebb/ebb/internal/agent/cloud"
	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/tree"
)

// A file at a URL is fetched in pieces of the size of a tree's parts. So a connection
// that breaks costs one piece, and a warm node keeps pieces as it keeps parts.

var errChanged = errors.New("it changed while it was being fetched")

// file is an input, and what is known of its content.
type file struct {
	node.Input
	// measured means that Bytes and version are known without asking.
	measured bool
	version  string
}

// fileOf spares a small output of another job the request that would measure it.
func fileOf(input node.Input) file {
	return file{Input: input, measured: input.Settled && input.Bytes <= tree.PartSize}
}

func (f *Filler) fetchFile(ctx context.Context, file file) error {
	if !file.measured {
		var placed bool
		err := f.persist(ctx, func() (err error) {
			placed, err = f.measure(ctx, &file)
			return err
		})
		if err != nil || placed {
			return err
		}
	}
	err := f.Cache.expect(file.Bytes)
	if err != nil {
		return err
	}
	if file.Bytes > tree.PartSize {
		return f.fetchInPieces(ctx, file)
	}
	return f.withPiece(ctx, file, cloud.Span{}, func(content *bytes.Buffer) error {
		return tree.Place(f.Root, file.Entry, content)
	})
}

// measure asks for the file's first byte, since not every server answers HEAD. One that
// cannot send pieces sends the whole file, which is then placed at once.
func (f *Filler) measure(ctx context.Context, file *file) (placed bool, err error) {
	content, err := f.Source.Get(ctx, file.URL, cloud.Span{Length: 1})
	if refusal, refused := errors.AsType[*cloud.Refusal](err); refused && refusal.Status == http.StatusRequestedRangeNotSatisfiable {
		return true, tree.Place(f.Root, file.Entry, strings.NewReader("")) // there is no first byte
	}
	if err == nil && content.Partial && content.Size < 0 {
		content.Close()
		content, err = f.Source.Get(ctx, file.URL, cloud.Span{})
	}
	if err != nil {
		return false, err
	}
	defer content.Close()
	if !content.Partial {
		return true, tree.Place(f.Root, file.Entry, content)
	}
	file.Bytes, file.version = content.Size, content.Version
	return false, nil
}

func (f *Filler) fetchInPieces(ctx context.Context, file file) error {
	err := tree.MakeRoom(f.Root, string(file.Path))
	if err != nil {
		return err
	}
	out, err := f.Root.OpenFile(string(file.Path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.SetLimit(piecesAtOnce)
	for offset := int64(0); offset < file.Bytes; offset += tree.PartSize {
		span := cloud.Span{Offset: offset, Length: min(file.Bytes-offset, tree.PartSize)}
		fetching.Go(func() error {
			return f.withPiece(ctx, file, span, func(content *bytes.Buffer) error {
				_, err := out.WriteAt(content.Bytes(), offset)
				return err
			})
		})
	}
	err = fetching.Wait()
	_ = out.Chmod(cmp.Or(file.Mode, 0o644)) // an SMB share has one mode for all files
	return cmp.Or(err, out.Close())
}

// withPiece hands use a span of the file, from the cache if that has it.
func (f *Filler) withPiece(ctx context.Context, file file, span cloud.Span, use func(*bytes.Buffer) error) error {
	length := cmp.Or(span.Length, file.Bytes)
	err := f.memory.Acquire(ctx, length)
	if err != nil {
		return err
	}
	defer f.memory.Release(length)
	defer f.Cache.placed(length)

	content := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))
	key := tree.HashOf(fmt.Append(nil, file.URL, "\n", file.version, "\n", file.Bytes, "\n", span.Offset))
	recognisable := file.version != "" || file.Settled
	if recognisable && f.Cache.read(key, content) && int64(content.Len()) == length {
		return use(content)
	}
	err = f.persist(ctx, func() error { return f.readPiece(ctx, file, span, content) })
	if err != nil {
		return err
	}
	if recognisable {
		f.Cache.keep(key, content.Bytes())
	}
	return use(content)
}

func (f *Filler) readPiece(ctx context.Context, file file, span cloud.Span, into *bytes.Buffer) error {
	content, err := f.Source.Get(ctx, file.URL, span)
	if err != nil {
		return err
	}
	defer content.Close()
	otherSize := content.Size >= 0 && content.Size != file.Bytes
	if !file.Settled && (otherSize || content.Version != file.version) {
		return errChanged
	}
	if span.Length > 0 && !content.Partial {
		return errors.New("the server has stopped sending it in pieces")
	}
	into.Reset()
	length, err := into.ReadFrom(io.LimitReader(content, tree.PartSize+1))
	if err == nil && length < cmp.Or(span.Length, file.Bytes) {
		return io.ErrUnexpectedEOF
	}
	return err
}
