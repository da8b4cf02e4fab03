package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ebb/ebb/internal/node"
)

// A node other than the head gets the head's checkpoint to read. What it is lent in this way
// stays the head's, and soon grows stale, unless the node changes it.

func (k *Keeper) onDisk(name string) string { return filepath.Join(k.Dir, filepath.FromSlash(name)) }

// isAsLent reports whether a file, a link or a folder came from the head, and has not changed since.
func (k *Keeper) isAsLent(name string) bool {
	before := k.lent[node.Name(name)]
	if before == nil {
		return false
	}
	now, err := os.Lstat(k.onDisk(name))
	return err == nil && isUnchanged(before, now)
}

// IsOnlyLent reports whether a path holds none of this node's own work. That is so if it is as
// the head has lent it, and so is everything that lies under it or that it links to.
func (k *Keeper) IsOnlyLent(name string) bool {
	if !k.isAsLent(name) {
		return false
	}
	dir, dirErr := filepath.EvalSymlinks(k.Dir)
	destination, destinationErr := filepath.EvalSymlinks(k.onDisk(name))
	if dirErr != nil || destinationErr != nil {
		return false
	}
	errOwn := errors.New("it is the node's own")
	err := filepath.WalkDir(destination, func(found string, _ fs.DirEntry, walkErr error) error {
		relative, err := filepath.Rel(dir, found)
		if walkErr != nil || err != nil || !k.isAsLent(filepath.ToSlash(relative)) {
			return errOwn
		}
		return nil
	})
	return err == nil
}
