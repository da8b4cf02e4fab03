// Package upload turns a local folder or file into a tree, and sends what the server lacks.
//
// There are three passes, each slower than the one before. Measure only lists the files,
// so that whatever is wrong shows early. Scan reads them, for their hashes. Send reads
// the missing ones again. None holds more than a few hundred entries in memory.
package upload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"

	"github.com/ebb/ebb/internal/archive"
	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/tree"
)

// Source is a folder or a file that has been measured.
type Source struct {
	// path has its links resolved.
	path string
	// file is the name that the user has for it, if it is no folder.
	file string

	Files    int
	Bytes    int64
	Warnings []string
}

// Measure refuses a source that is too large, or that has a link which leaves it.
func Measure(ctx context.Context, name string) (*Source, error) {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return nil, err
	}
	s := &Source{path: resolved}
	if info.Mode().IsRegular() {
		s.file = filepath.Base(name)
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is neither a file nor a folder", name)
	}
	m := measurement{Source: s, links: archive.Links{}}
	err = s.walk(ctx, m.add, m.skip)
	if err != nil {
		return nil, err
	}
	return s, m.conclude()
}

// pathOf is where an entry is on this computer.
func (s *Source) pathOf(name node.Name) string {
	if s.file != "" {
		return s.path
	}
	return filepath.Join(s.path, string(name))
}

// walk visits the entries in order of name, each folder before what it holds. skip gets
// those that have no content to send, such as sockets.
func (s *Source) walk(ctx context.Context, visit func(tree.Entry) error, skip func(name string)) error {
	// With no folder, the matcher reads none of git's own files.
	w := walker{Source: s, ignore: gitignore.New(""), visit: visit, skip: skip}
	if s.file != "" {
		return w.entry(ctx, s.file)
	}
	return w.folder(ctx, "")
}

type walker struct {
	*Source
	ignore *gitignore.Matcher
	visit  func(tree.Entry) error
	skip   func(name string)
}

func (w walker) folder(ctx context.Context, folder string) error {
	dir, err := os.Open(w.pathOf(node.Name(folder)))
	if err != nil {
		return err
	}
	// Bare names take a third of the memory that os.ReadDir's entries do.
	names, err := dir.Readdirnames(0)
	dir.Close()
	if err == nil && slices.Contains(names, ignoreFile) {
		err = readIgnore(w.ignore, w.path, folder)
	}
	slices.Sort(names)
	for _, name := range names {
		if err != nil {
			break
		}
		err = w.entry(ctx, path.Join(folder, name))
	}
	return err
}

func (w walker) entry(ctx context.Context, name string) error {
	file := w.pathOf(node.Name(name))
	info, err := os.Lstat(file)
	// An ignored file may well vanish meanwhile, as a log or an editor's swap file does.
	isFolder := err == nil && info.IsDir()
	if w.file == "" && (neverSent(name, isFolder) || w.ignore.MatchPath(name, isFolder)) {
		return ctx.Err()
	} else if err != nil {
		return err
	}
	e := tree.Entry{Entry: node.Entry{Path: node.Name(name), Mode: info.Mode().Perm()}}
	switch info.Mode().Type() {
	case fs.ModeDir:
		e.Folder = true
		if err := w.visit(e); err != nil {
			return err
		}
		return w.folder(ctx, name)
	case fs.ModeSymlink:
		target, err := os.Readlink(file)
		if err != nil {
			return err
		}
		e.Mode, e.Link = 0, node.Name(filepath.ToSlash(target))
	case 0:
		e.Bytes, e.Time = info.Size(), info.ModTime().Unix()
	default:
		w.skip(name)
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return w.visit(e)
}

// measurement is what the first pass gathers.
type measurement struct {
	*Source
	entries int
	links   archive.Links
	// environments are the folders of Python's virtual environments, and of conda's.
	environments []string
	skipped      []string
}

func (m *measurement) add(e tree.Entry) error {
	name := string(e.Path)
	if e.IsFile() {
		m.Files++
	} else if e.Link != "" {
		m.links[name] = string(e.Link)
	}
	if base := path.Base(name); m.file == "" && (base == "pyvenv.cfg" || base == "conda-meta") {
		m.environments = append(m.environments, path.Dir(name))
	}
	m.entries, m.Bytes = m.entries+1, m.Bytes+e.Bytes
	return tree.CheckLimits(m.entries, m.Bytes)
}

func (m *measurement) skip(name string) { m.skipped = append(m.skipped, name) }

func (m *measurement) conclude() error {
	link, leaves := m.links.FirstToLeave()
	for _, folder := range m.environments {
		advice := fmt.Sprintf("%s is a Python environment, which works only on this computer: add the line /%[1]s/ to %s, and install the packages in setup, or use an image", folder, ignoreFile)
		if leaves && strings.HasPrefix(link, folder+"/") {
			return errors.New(advice)
		}
		m.Warnings = append(m.Warnings, advice)
	}
	if len(m.skipped) > 0 {
		m.Warnings = append(m.Warnings, fmt.Sprintf("sockets, pipes and devices are left out, such as %s (%d in all)", m.skipped[0], len(m.skipped)))
	}
	return m.links.Check()
}
