package artifacts

import (
	"context"
	"net/url"
	"path"
	"strings"

	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/outputs"
	"github.com/ebb/ebb/internal/sources"
	"github.com/ebb/ebb/internal/tree"
)

// SourceJob splits "job:<id>/<path>". The id is empty for any other source.
func SourceJob(source string) (id, name string) {
	id, name, _ = sources.CutJob(source)
	return id, strings.Trim(path.Clean("/"+name), "/")
}

// Input is what one of a spec's inputs stands for. Another job's output may be a folder.
type Input struct {
	Files []node.Input
	// Coming means that the other job's nodes may still be sending.
	Coming bool
	// Incomplete means that they did not keep all of it.
	Incomplete bool
}

// FindInput returns the files that a source gives, as they are to be named under to.
func (s *Store) FindInput(ctx context.Context, to, source string) (Input, error) {
	if id, isTree := tree.IDOf(source); isTree {
		return Input{Files: []node.Input{{Entry: node.Entry{Path: node.Name(to)}, Tree: id.String()}}}, nil
	}
	id, from := SourceJob(source)
	if id == "" {
		address, err := url.Parse(source)
		if err != nil {
			return Input{}, err
		}
		intoFolder := strings.HasSuffix(to, "/") || path.Clean(to) == "."
		if intoFolder && !sources.IsFolder(source) {
			to = path.Join(to, path.Base(address.Path))
		}
		file := node.Input{Entry: node.Entry{Path: node.Name(path.Clean(to))}, URL: address.String()}
		return Input{Files: []node.Input{file}}, nil
	}
	other, err := s.Rows.Job(ctx, id)
	if err != nil || other == nil {
		return Input{}, err
	}
	set, err := s.outputsOf(ctx, other)
	if err != nil {
		return Input{}, err
	}
	found := Input{Coming: !outputsAreFinal(other), Incomplete: set.Lacks(from)}
	for _, item := range set.Select(from, to) {
		found.Files = append(found.Files, s.inputOf(item))
	}
	return found, nil
}

func (s *Store) inputOf(item outputs.Item) node.Input {
	file := node.Input{Entry: item.Entry}
	if item.IsFile() {
		file.URL, file.Settled = s.Blobs.URL(item.Blob), true
	}
	return file
}
