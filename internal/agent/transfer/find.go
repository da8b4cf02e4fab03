// Package transfer moves a job's files: its workdir and inputs onto the node, and
// its outputs off it.
package transfer

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ebb/ebb/internal/node"
)

// found is something that an output pattern names. Its path is relative to the
// working directory.
type found struct {
	node.Entry
	// problem is why it cannot be kept.
	problem error
}

var errSpecial = errors.New("it is a socket, a pipe or a device")

// finder collects the outputs under one working directory.
type finder struct {
	// dir is the working directory, with no link in its path.
	dir   string
	found map[string]found
	// progress is called at each step, since a large tree on a share takes minutes.
	progress func()
}

// find returns all that the patterns name, in order of path, and the patterns
// that name nothing. A folder stands for everything in it.
func find(dir string, patterns []string, progress func()) (all []found, unmatched []string) {
	return findExcept(dir, patterns, nil, progress)
}

// findExcept passes over the paths of which leftOut is true, unless that is nil. A link
// to such a path is replaced with its content, like any other link that leads out.
func findExcept(dir string, patterns []string, leftOut func(name string) bool, progress func()) (all []found, unmatched []string) {
	f := finder{dir: realPath(dir), found: map[string]found{}, progress: progress}
	for _, pattern := range patterns {
		names := f.match(path.Clean(pattern))
		if len(names) == 0 {
			unmatched = append(unmatched, pattern)
		}
		for _, name := range names {
			f.add(name)
		}
	}
	if leftOut != nil {
		maps.DeleteFunc(f.found, func(name string, _ found) bool { return leftOut(name) })
	}
	f.followLinksOut()
	// The directory itself is no output. If it cannot be read, the patterns stand for what it held.
	if top := f.found["."]; top.problem != nil {
		for _, pattern := range patterns {
			f.describe(pattern, nil, top.problem)
		}
	}
	delete(f.found, ".")
	for _, name := range slices.Sorted(maps.Keys(f.found)) {
		all = append(all, f.found[name])
	}
	return all, unmatched
}

// Find returns all that the patterns name, apart from sockets, pipes and devices.
// It fails if any of that cannot be read.
func Find(dir string, patterns []string) (entries []node.Entry, err error) {
	all, _ := find(dir, patterns, func() {})
	for _, item := range all {
		if item.problem == nil {
			entries = append(entries, item.Entry)
		} else if !errors.Is(item.problem, errSpecial) {
			return nil, item.problem
		}
	}
	return entries, nil
}

// realPath leaves a path as it is if it leads nowhere.
func realPath(name string) string {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return name
	}
	return resolved
}

func (f *finder) onDisk(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

// match tries a pattern as a name first, since a name may hold [ or {.
func (f *finder) match(pattern string) []string {
	_, err := os.Lstat(f.onDisk(pattern))
	if err == nil {
		return []string{pattern}
	}
	// A pattern that is not well formed was meant as a name, and matches nothing.
	names, _ := doublestar.Glob(f, pattern, doublestar.WithNoHidden(), doublestar.WithNoFollow())
	return names
}

// Open, Stat and ReadDir are how a glob sees the directory. Unlike os.DirFS, they take names
// that are not text. A glob passes over what it cannot read, so they note that.

func (f *finder) Open(name string) (fs.File, error) {
	file, err := os.Open(f.onDisk(name))
	return file, f.noteTrouble(name, err)
}

func (f *finder) Stat(name string) (fs.FileInfo, error) {
	info, err := os.Stat(f.onDisk(name))
	return info, f.noteTrouble(name, err)
}

func (f *finder) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(f.onDisk(name))
	return entries, f.noteTrouble(name, err)
}

func (f *finder) noteTrouble(name string, err error) error {
	f.progress()
	nothingThere := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
	if err != nil && !nothingThere {
		f.describe(name, nil, err)
	}
	return err
}

func (f *finder) add(name string) {
	if _, known := f.found[name]; known {
		return
	}
	info, err := os.Lstat(f.onDisk(name))
	f.describe(name, info, err)
}

func (f *finder) describe(name string, info fs.FileInfo, err error) {
	f.progress()
	item := found{Entry: node.Entry{Path: node.Name(name)}, problem: err}
	var inside []fs.DirEntry
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		item.Bytes, item.Mode = info.Size(), info.Mode().Perm()
	case info.IsDir():
		item.Folder, item.Mode = true, info.Mode().Perm()
		inside, item.problem = os.ReadDir(f.onDisk(name))
	case info.Mode()&fs.ModeSymlink != 0:
		item.Link, item.problem = f.targetOf(name)
	default:
		item.problem = errSpecial
	}
	f.found[name] = item
	for _, entry := range inside {
		f.add(path.Join(name, entry.Name()))
	}
}

// targetOf makes a target inside the working directory relative, because that
// directory has another path wherever the link goes next.
func (f *finder) targetOf(link string) (node.Name, error) {
	target, err := os.Readlink(f.onDisk(link))
	if err != nil || !filepath.IsAbs(target) {
		return node.Name(filepath.ToSlash(target)), err
	}
	resolved := filepath.Join(realPath(filepath.Dir(target)), filepath.Base(target))
	if within(resolved, f.dir) {
		target, err = filepath.Rel(filepath.Dir(f.onDisk(link)), resolved)
	}
	return node.Name(filepath.ToSlash(target)), err
}

func within(name, dir string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(name+separator, strings.TrimSuffix(dir, separator)+separator)
}

// followLinksOut replaces each link whose target is not among the outputs with
// what it leads to. As a link, it would be worth nothing once the node is gone.
func (f *finder) followLinksOut() {
	for again := true; again; {
		again = false
		for _, name := range slices.Sorted(maps.Keys(f.found)) {
			if f.found[name].Link == "" || f.staysALink(name) {
				continue
			}
			info, err := os.Stat(f.onDisk(name))
			f.describe(name, info, err)
			again = true
		}
	}
}

func (f *finder) staysALink(name string) bool {
	destination, err := filepath.EvalSymlinks(f.onDisk(name))
	if err != nil {
		return true // it leads nowhere
	}
	target := string(f.found[name].Link)
	_, listed := f.found[path.Join(path.Dir(name), target)]
	targetKept := listed && !path.IsAbs(target)
	return targetKept || f.leadsBack(name, destination)
}

// leadsBack reports whether following a link would come to the link again.
func (f *finder) leadsBack(name, destination string) bool {
	for name != "." {
		name = path.Dir(name)
		if within(realPath(f.onDisk(name)), destination) {
			return true
		}
	}
	return false
}
