package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb/ebb/internal/node"
)

// Save stores a set while the job runs. It waits for up to nine tenths of the period for the files to be whole.
func (k *Keeper) Save(ctx context.Context, round int) error {
	waiting, stop := context.WithTimeout(ctx, k.Every*9/10)
	defer stop()
	for {
		files, err := k.awaitCalm(waiting)
		if err != nil {
			return err
		}
		err = k.store(ctx, round, files)
		if !isNotWhole(err) || waiting.Err() != nil {
			return err
		}
	}
}

// SaveLast follows once the job's processes are gone. cut has, by inode, when a process got
// a signal while it had the file open for writing. A file that nobody wrote to after that is not whole.
func (k *Keeper) SaveLast(ctx context.Context, cut map[uint64]time.Time) error {
	// A write this soon after the signal may have been under way when that came.
	const dying = 20 * time.Millisecond
	files, err := k.look()
	if err != nil {
		return err
	}
	for _, item := range files {
		if item.IsFile() && item.info.ModTime().Before(cut[inodeOf(item.info)].Add(dying)) {
			files.close()
			return notWhole{item.Path, "was open for writing when the job was stopped"}
		}
	}
	return k.store(ctx, node.LastRound, files)
}

// IsFinal reports whether the files or what is stored are the cause of an error, so that
// waiting for Blob Storage would not help.
func IsFinal(err error) bool {
	return isNotWhole(err) || errors.Is(err, errUnusable)
}

// store closes the snapshot.
func (k *Keeper) store(ctx context.Context, number int, files snapshot) error {
	defer files.close()
	set := node.Set{V: node.Format, Taken: time.Now().UTC()}
	err := k.copySmall(files)
	if err == nil {
		err = k.listParts(ctx)
	}
	if err == nil {
		set.Files, err = k.storeParts(ctx, files)
	}
	if err != nil {
		return err
	}
	// A job that has deleted its files is about to write new ones, and the old are better than none.
	if !slices.ContainsFunc(files, item.IsFile) && k.latest != nil && k.hasPartsOf(k.latest.Files...) {
		set = *k.latest
	}
	round := node.Round{Group: k.Group, Attempt: k.Attempt, Number: number, Nodes: k.Nodes}
	data, _ := json.Marshal(set) // it holds only names, numbers and the times of files
	// A write that was abandoned could land after its parts have been removed.
	if err := k.Storage.Put(context.WithoutCancel(ctx), k.Folder+round.SetBlob(k.Rank), data); err != nil {
		return err
	}
	k.sets[round], k.latest = set, &set
	return nil
}

func (k *Keeper) listParts(ctx context.Context) error {
	if k.stored != nil {
		return nil
	}
	hashes, err := k.list(ctx, node.PartsPrefix(k.Group, k.Rank))
	if err != nil {
		return err
	}
	k.stored, k.sets = &sync.Map{}, map[node.Round]node.Set{}
	for _, hash := range hashes {
		k.stored.Store(hash, nil)
	}
	return nil
}

func (k *Keeper) hasPart(hash string) bool {
	_, has := k.stored.Load(hash)
	return has
}

func (k *Keeper) hasPartsOf(files ...node.SavedFile) bool {
	for _, file := range files {
		if slices.ContainsFunc(file.Parts, func(hash string) bool { return !k.hasPart(hash) }) {
			return false
		}
	}
	return true
}

// storeParts reads only the files that have changed, and sends only the parts that are new.
func (k *Keeper) storeParts(ctx context.Context, files snapshot) ([]node.SavedFile, error) {
	saved := make([]node.SavedFile, len(files))
	var fromDisk []item
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(partsAtOnce)
	for i, item := range files {
		saved[i].Entry = item.Entry
		if !item.IsFile() {
			continue
		}
		known := k.read[item.Path]
		saved[i].Modified, saved[i].Parts = item.info.ModTime().UTC(), known.parts
		if isUnchanged(known.info, item.info) && k.hasPartsOf(saved[i]) {
			continue
		}
		var content io.ReaderAt = item.copied
		if item.copied == nil {
			content, fromDisk = item.file, append(fromDisk, item)
		}
		saved[i].Parts = make([]string, (item.Bytes+node.PartBytes-1)/node.PartBytes)
		for number := range saved[i].Parts {
			offset := int64(number) * node.PartBytes
			sending.Go(func() (err error) {
				saved[i].Parts[number], err = k.storePart(ctx, content, offset, min(item.Bytes-offset, node.PartBytes))
				return err
			})
		}
	}
	err := sending.Wait()
	for _, item := range fromDisk {
		err = cmp.Or(item.checkUnchanged(), err)
	}
	if err != nil {
		return nil, err
	}
	k.read = map[node.Name]readFile{}
	for i, item := range files {
		k.read[item.Path] = readFile{item.info, saved[i].Parts}
	}
	return saved, nil
}

func (k *Keeper) storePart(ctx context.Context, content io.ReaderAt, offset, length int64) (hash string, err error) {
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(content, offset, length), data); err != nil {
		return "", err
	}
	hash = fmt.Sprintf("%x", sha256.Sum256(data))
	if !k.hasPart(hash) {
		if err := k.Storage.Put(ctx, k.partURL(hash), data); err != nil {
			return "", err
		}
		k.stored.Store(hash, nil)
	}
	k.Progress()
	return hash, nil
}
