// Package archive checks a working directory that was uploaded as one tar archive.
package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/ebb/ebb/internal/archive/tarfile"
	"github.com/ebb/ebb/internal/problem"
)

// The limits in docs/reference/api.md. MaxBytes is what the Functions host lets through.
const (
	MaxBytes    = 100_000_000
	maxUnpacked = 2 << 30
	maxEntries  = 100_000
)

// ErrTooLarge is the answer to an upload of more than MaxBytes.
var ErrTooLarge = problem.New(http.StatusRequestEntityTooLarge, "the upload is larger than the limit of %d MB; send it in parts, as `ebb run` does", MaxBytes/1_000_000)

// Check reads a tar archive, gzipped or not, and refuses one that would write
// or point outside the folder it is unpacked in.
func Check(r io.Reader) error {
	plain, err := tarfile.Uncompressed(r)
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: plain, N: maxUnpacked}
	tree, total := entries{links: Links{}}, int64(0)
	for in := tar.NewReader(limited); ; {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			// The gzip checksum comes after the archive's end.
			_, err = io.Copy(io.Discard, limited)
			if err == nil && limited.N > 0 {
				return tree.check()
			}
		}
		if h != nil {
			total += min(h.Size, maxUnpacked+1)
		}
		switch {
		case limited.N <= 0 || total > maxUnpacked:
			return fmt.Errorf("it unpacks to more than the limit of %d GiB; send it with `ebb run` or `ebb data put`", maxUnpacked>>30)
		case err != nil:
			return fmt.Errorf("not a whole tar or tar.gz archive: %w", err)
		case len(tree.names) >= maxEntries:
			return fmt.Errorf("it has more than the limit of %d files", maxEntries)
		}
		if err := tree.add(h); err != nil {
			return err
		}
	}
}

type entries struct {
	names []string
	links Links
}

func leaves(name string) bool {
	return path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..")
}

func (e *entries) add(h *tar.Header) error {
	name := path.Clean(h.Name)
	switch {
	case h.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case leaves(h.Name):
		return fmt.Errorf("the path %.200q leaves the folder", h.Name)
	case h.Typeflag == tar.TypeLink && (leaves(h.Linkname) || e.links[path.Clean(h.Linkname)] != ""):
		return fmt.Errorf("the hard link %.200q must point to a plain file inside the folder", h.Name)
	case h.Typeflag == tar.TypeLink:
		e.names = append(e.names, path.Clean(h.Linkname))
	case h.Typeflag == tar.TypeSymlink && (name == "." || e.links[name] != ""):
		return fmt.Errorf("the link %.200q replaces the folder or another link", h.Name)
	case h.Typeflag == tar.TypeSymlink:
		e.links[name] = h.Linkname
	case h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeDir && h.Typeflag != tar.TypeGNUSparse:
		return fmt.Errorf("%.200q is a device or a pipe; send only files, folders and links", h.Name)
	}
	e.names = append(e.names, name)
	return nil
}

func (e *entries) check() error {
	if len(e.links) == 0 {
		return nil
	}
	for _, name := range e.names {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if e.links[dir] != "" {
				return fmt.Errorf("the path %.200q is written through the link %.200q", name, dir)
			}
		}
	}
	return e.links.Check()
}
