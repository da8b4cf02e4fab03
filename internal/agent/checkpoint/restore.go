package checkpoint

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/tree"
)

// Restored says what was put back.
type Restored struct {
	Files int
	Taken time.Time
}

// PutBack restores the group's round, if it has one. Often only the head writes a checkpoint
// that all nodes read, so any other node also gets those of the head's files that it has no own of.
func (k *Keeper) PutBack(ctx context.Context) (restored Restored, err error) {
	round, exists := k.Restore[k.Group]
	if !exists {
		return restored, nil
	}
	root, err := os.OpenRoot(k.Dir)
	if err != nil {
		return restored, err
	}
	defer root.Close()
	k.read, k.lent = map[node.Name]readFile{}, map[node.Name]fs.FileInfo{}
	isOwn := map[node.Name]bool{}
	for _, rank := range slices.Compact([]int{k.Rank, 0}) {
		if rank >= round.Nodes {
			continue
		}
		set, err := k.getSet(ctx, round.Folder+round.SetBlob(rank))
		if err != nil {
			return restored, err
		}
		files := slices.DeleteFunc(slices.Clone(set.Files), func(file node.SavedFile) bool { return isOwn[file.Path] })
		if rank == k.Rank {
			k.latest = new(set)
			for _, file := range files {
				isOwn[file.Path] = true
			}
		}
		if err := k.fetchFiles(ctx, root, round.Folder+node.PartsPrefix(k.Group, rank), files); err != nil {
			return restored, err
		}
		restored.Files, restored.Taken = restored.Files+k.remember(root, files, rank), set.Taken
	}
	return restored, nil
}

func (k *Keeper) fetchFiles(ctx context.Context, root *os.Root, partsURL string, files []node.SavedFile) error {
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.SetLimit(partsAtOnce)
	for _, file := range files {
		empty := file.Entry
		empty.Mode |= 0o600 // it is still to be filled
		if err := tree.Place(root, empty, strings.NewReader("")); err != nil {
			return errors.Join(err, fetching.Wait())
		}
		for number, hash := range file.Parts {
			fetching.Go(func() error { return k.fetchPart(ctx, root, file.Path, int64(number)*node.PartBytes, partsURL, hash) })
		}
	}
	return fetching.Wait()
}

func (k *Keeper) fetchPart(ctx context.Context, root *os.Root, name node.Name, offset int64, partsURL, hash string) error {
	data, err := k.get(ctx, partsURL+hash)
	if err == nil && fmt.Sprintf("%x", sha256.Sum256(data)) != hash {
		err = fmt.Errorf("%w: a stored part is damaged", errUnusable)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name.Text(), err)
	}
	file, err := root.OpenFile(string(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

// remember gives the files their modes and their times, by which a job may find the newest,
// and returns how many they are. One that is not remembered is only read again.
func (k *Keeper) remember(root *os.Root, files []node.SavedFile, rank int) (count int) {
	for _, file := range files {
		name := string(file.Path)
		if file.IsFile() {
			count++
			_ = errors.Join(root.Chmod(name, file.Mode.Perm()), root.Chtimes(name, file.Modified, file.Modified))
		}
		info, _ := root.Lstat(name)
		if rank == k.Rank {
			k.read[file.Path] = readFile{info, file.Parts}
		} else {
			k.lent[file.Path] = info
		}
	}
	return count
}
