// Package checkpoint saves a job's files while it runs, and puts them back in a later attempt.
// internal/node describes what is stored.
//
// The job does not say when its files are whole. So a set is taken at a moment when none of
// them is open for writing and none has changed for a while, and is stored only if each file
// is still the same once it has been read.
package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/ebb/ebb/internal/agent/cloud"
	"github.com/ebb/ebb/internal/node"
)

// partsAtOnce bounds the memory of a save or a restore.
const partsAtOnce = 8

var errUnusable = errors.New("it cannot be used")

// Storage is what package cloud offers. It takes URLs.
type Storage interface {
	Open(ctx context.Context, url string) (io.ReadCloser, error)
	List(ctx context.Context, folder, marker string) (blobs []cloud.Listed, next string, err error)
	Put(ctx context.Context, url string, data []byte) error
	Remove(ctx context.Context, url string) error
}

// Keeper has the checkpoint of one directory. It serves one caller at a time.
type Keeper struct {
	node.Checkpoint
	Storage Storage
	Dir     string
	// The node has that rank, among the Nodes of its group.
	Group                string
	Attempt, Rank, Nodes int
	// Progress is called whenever the work has got further.
	Progress func()

	// stored has the hashes of this node's parts. It is nil until they have been listed.
	stored *sync.Map
	// read has the files whose parts are known.
	read map[node.Name]readFile
	// lent has the files, links and folders that came from the head's set, as they were put back.
	lent map[node.Name]fs.FileInfo
	// sets are this node's own, as far as they have been written or read.
	sets map[node.Round]node.Set
	// latest is the last of them that was saved or restored.
	latest *node.Set
}

type readFile struct {
	info  fs.FileInfo
	parts []string
}

func isUnchanged(before, now fs.FileInfo) bool {
	return before != nil && now != nil && os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

func (k *Keeper) get(ctx context.Context, url string) ([]byte, error) {
	blob, err := k.Storage.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(blob)
}

func (k *Keeper) getSet(ctx context.Context, url string) (set node.Set, err error) {
	data, err := k.get(ctx, url)
	if err != nil {
		return set, err
	}
	if json.Unmarshal(data, &set) != nil || set.V != node.Format {
		return set, fmt.Errorf("%w: its list of files is damaged, or of another format than %d", errUnusable, node.Format)
	}
	return set, nil
}

// list gives the names under a prefix of the job's own folder, without that prefix.
func (k *Keeper) list(ctx context.Context, prefix string) (names []string, err error) {
	for marker, more := "", true; more; more = marker != "" {
		var blobs []cloud.Listed
		if blobs, marker, err = k.Storage.List(ctx, k.Folder+prefix, marker); err != nil {
			return nil, err
		}
		for _, blob := range blobs {
			names = append(names, blob.Name)
		}
	}
	return names, nil
}

func (k *Keeper) partURL(hash string) string {
	return k.Folder + node.PartsPrefix(k.Group, k.Rank) + hash
}
