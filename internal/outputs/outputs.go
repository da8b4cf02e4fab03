// Package outputs puts together what a job has kept, and what it has not, from the
// manifests of all its attempts and nodes.
package outputs

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/ebb/ebb/internal/blobs"
	"github.com/ebb/ebb/internal/node"
)

// Job says where to look.
type Job struct {
	// Patterns are the spec's outputs.
	Patterns []string
	// Attempts are in their order. A later one's file hides an earlier one's.
	Attempts []Attempt
}

// Attempt is one attempt of a Job.
type Attempt struct {
	Folder node.Folder
	// Parts are those that its nodes owed, whether or not they got to them.
	Parts []string
	// Only, if set, has the parts to take. It is for an attempt of an earlier job.
	Only map[string]bool
}

func (a Attempt) takes(part string) bool { return a.Only == nil || a.Only[part] }

// Item is something that was kept. Only a file has a Blob.
type Item struct {
	node.Entry
	Blob string
}

// Set is a job's outputs. It does not change once it is loaded.
type Set struct {
	patterns []string
	items    map[node.Name]Item
	// paths are those of items, in order.
	paths []node.Name
	// byText holds the paths that are not text, under the names that users see.
	byText map[string]node.Name
	// gaps holds, by part, what its latest attempt has not kept.
	gaps map[string]*gap
}

// gap is what is missing from one part.
type gap struct {
	// listed is false if the node never said which files there were.
	listed bool
	// owed holds each thing's latest line.
	owed map[node.Name]node.Line
}

// Load reads a job's manifests.
func Load(ctx context.Context, store blobs.Store, j Job) (*Set, error) {
	s := &Set{patterns: j.Patterns, items: map[node.Name]Item{}, byText: map[string]node.Name{}, gaps: map[string]*gap{}}
	for _, a := range j.Attempts {
		err := s.addAttempt(ctx, store, a)
		if err != nil {
			return nil, err
		}
	}
	s.paths = slices.Sorted(maps.Keys(s.items))
	for _, path := range s.paths {
		if !path.IsText() {
			s.byText[path.Text()] = path
		}
	}
	return s, nil
}

func (s *Set) addAttempt(ctx context.Context, store blobs.Store, a Attempt) error {
	for _, part := range a.Parts {
		s.startPart(part)
	}
	manifests, err := store.List(ctx, a.Folder.Blob(node.ManifestBlob("")))
	if err != nil {
		return err
	}
	if len(manifests) == 0 {
		return s.addPlainBlobs(ctx, store, a)
	}
	for _, manifest := range manifests {
		err := s.addManifest(ctx, store, a, manifest.Name)
		if err != nil {
			return err
		}
	}
	return s.addUnreported(ctx, store, a.Folder)
}

func (s *Set) startPart(part string) { s.gaps[part] = &gap{owed: map[node.Name]node.Line{}} }

// addPlainBlobs is for attempts from before there were manifests.
func (s *Set) addPlainBlobs(ctx context.Context, store blobs.Store, a Attempt) error {
	infos, err := store.List(ctx, a.Folder.Output(""))
	for _, info := range infos {
		path := node.Name(strings.TrimPrefix(info.Name, a.Folder.Output("")))
		top, _, _ := strings.Cut(string(path), "/")
		if staysInside(path) && a.takes(top+"/") {
			s.items[path] = Item{Entry: node.Entry{Path: path, Bytes: info.Size}, Blob: info.Name}
		}
	}
	return err
}

// staysInside is needed because the job's own code can write any name.
func staysInside(path node.Name) bool {
	return path != "." && fs.ValidPath(strings.ToValidUTF8(string(path), "?"))
}

func (s *Set) addManifest(ctx context.Context, store blobs.Store, a Attempt, name string) error {
	blob, err := store.Open(ctx, name, 0)
	if err != nil {
		return err
	}
	defer blob.Close()
	lines := bufio.NewScanner(blob)
	for lines.Scan() {
		var line node.Line
		err := json.Unmarshal(lines.Bytes(), &line)
		if err != nil {
			continue // the last line of a node that was cut off may be incomplete
		}
		if line.V > node.Format {
			return fmt.Errorf("%s has format %d, and this release reads format %d", name, line.V, node.Format)
		}
		if a.takes(line.Part) {
			s.addLine(a.Folder, line)
		}
	}
	return lines.Err()
}

func (s *Set) addLine(folder node.Folder, line node.Line) {
	part := s.gaps[line.Part]
	switch {
	case line.Step == node.Started:
		s.startPart(line.Part)
	case part == nil:
	case line.Step == node.Listed:
		part.listed = true
	case !staysInside(line.Path):
	case line.Step == node.Kept:
		delete(part.owed, line.Path)
		s.addItem(folder, line.Entry)
	default:
		part.owed[line.Path] = line
	}
}

func (s *Set) addItem(folder node.Folder, entry node.Entry) {
	item := Item{Entry: entry}
	item.Mode = entry.Mode.Perm()
	if entry.IsFile() {
		item.Blob = folder.Blob(node.OutputBlob(entry.Path))
	}
	s.items[entry.Path] = item
}

// addUnreported finds the files that arrived just before their node was cut off.
func (s *Set) addUnreported(ctx context.Context, store blobs.Store, folder node.Folder) error {
	underWay := map[string]node.Line{}
	for _, part := range s.gaps {
		for path, line := range part.owed {
			if line.Step == node.Found {
				underWay[folder.Blob(node.OutputBlob(path))] = line
			}
		}
	}
	for _, prefix := range folder.OutputPrefixes() {
		if err := s.addArrived(ctx, store, folder, prefix, underWay); err != nil {
			return err
		}
	}
	return nil
}

// addArrived lists the blobs under a prefix, if any of the files that were under way belongs there.
func (s *Set) addArrived(ctx context.Context, store blobs.Store, folder node.Folder, prefix string, underWay map[string]node.Line) error {
	belongsThere := func(blob string) bool { return strings.HasPrefix(blob, prefix) }
	if !slices.ContainsFunc(slices.Collect(maps.Keys(underWay)), belongsThere) {
		return nil
	}
	infos, err := store.List(ctx, prefix)
	for _, info := range infos {
		if line, arrived := underWay[info.Name]; arrived {
			line.Step, line.Bytes = node.Kept, info.Size
			s.addLine(folder, line)
		}
	}
	return err
}

// Missing names, in order, all that was not kept. Where a node never listed its
// files, the patterns stand for them.
func (s *Set) Missing() (names []string) {
	for prefix, part := range s.gaps {
		for path := range part.owed {
			names = append(names, path.Text())
		}
		if part.listed {
			continue
		}
		for _, pattern := range s.patterns {
			names = append(names, prefix+pattern)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Lacks reports whether a path, or something with content that it leads to, may be missing.
func (s *Set) Lacks(path string) bool {
	seen := map[node.Name]bool{}
	for next := []node.Name{s.nameOf(path)}; len(next) > 0; next = next[1:] {
		destination, inside := s.resolve(next[0])
		if !inside || seen[destination] {
			continue
		}
		seen[destination] = true
		if s.hasGapAt(destination) {
			return true
		}
		for _, name := range s.under(destination) {
			if s.items[name].Link != "" {
				next = append(next, name)
			}
		}
	}
	return false
}

func (s *Set) hasGapAt(path node.Name) bool {
	for prefix, part := range s.gaps {
		if !part.listed && s.mayBeInPart(path, prefix) {
			return true
		}
		for owed, line := range part.owed {
			if line.Step != node.Skipped && overlap(owed, path) {
				return true
			}
		}
	}
	return false
}

// mayBeInPart knows that the head's part, which has no prefix, ends where another begins.
func (s *Set) mayBeInPart(path node.Name, prefix string) bool {
	first, _, _ := strings.Cut(string(path), "/")
	if s.gaps[first+"/"] != nil {
		return prefix == first+"/"
	}
	return path == "" || prefix == ""
}

func overlap(a, b node.Name) bool { return within(a, b) || within(b, a) }

// within reports whether a path is the folder or lies under it. "" is the top.
func within(path, folder node.Name) bool {
	return folder == "" || strings.HasPrefix(string(path)+"/", string(folder)+"/")
}
