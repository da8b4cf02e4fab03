package checkpoint

import (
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
