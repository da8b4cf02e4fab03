package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/ebb/ebb/internal/agent/transfer"
	"github.com/ebb/ebb/internal/node"
)

// filledMark is in a shared directory that holds the workdir and the inputs. A job
// that takes the directory over, and brings other files, has a mark of its own.
func (a *agent) filledMark() string {
	if a.FilledBy == a.SharedName {
		return ".ebb-filled"
	}
	return ".ebb-filled-" + a.FilledBy
}

// sharedRoot holds the working directories of all jobs on the share.
func (a *agent) sharedRoot() string {
	if a.SharedDrive != "" {
		return filepath.Join(a.SharedDrive+`:\`, "ebb")
	}
	return filepath.Join(a.mounts, a.Shared, "ebb")
}

func (a *agent) makeFolders(context.Context) error {
	err := errors.Join(os.MkdirAll(a.scriptsDir(), 0o755), os.MkdirAll(a.indexesDir(), 0o755), os.MkdirAll(a.privateDir(), 0o700))
	if err != nil {
		return err
	}
	if a.Shared == "" {
		return os.MkdirAll(a.workDir, 0o755)
	}
	// Jobs run as different users, and so may the attempts of one job. The root is
	// like /tmp: all may add to it, and none may remove what is another's.
	err = errors.Join(makeFolderWithMode(a.sharedRoot(), fs.ModeSticky|0o777), makeFolderWithMode(a.workDir, 0o777))
	if err != nil {
		return a.failure(node.CauseData, "cannot make the working directory %s: the job's user must be able to write there", a.workDir)
	}
	return nil
}

func makeFolderWithMode(name string, mode fs.FileMode) error {
	err := os.MkdirAll(name, mode)
	_ = os.Chmod(name, mode) // only its owner or root can, and an SMB share has one mode for all
	return err
}

// fillDirectory fills a shared directory only once, so that a later attempt finds
// its own files there.
func (a *agent) fillDirectory(ctx context.Context) error {
	root, err := os.OpenRoot(a.workDir)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = root.Stat(a.filledMark())
	leftToAnother := err == nil || !a.isHead()
	if a.Shared != "" && leftToAnother {
		return nil
	}
	err = a.unpackWorkdir(ctx, root)
	if err != nil {
		return fmt.Errorf("cannot fetch or unpack the workdir (%w)", err)
	}
	err = a.fetchInputs(ctx, root, a.Inputs)
	if err != nil {
		return a.failure(node.CauseData, "%v: check that it exists, that the nodes' identity may read it, and that it fits the disk", err)
	}
	a.justFilled = true
	if a.Shared != "" {
		err = root.WriteFile(a.filledMark(), nil, 0o644)
	}
	if a.Slurm != nil && a.Slurm.OnlyNew {
		a.given = transfer.NoteGiven(a.workDir)
	}
	return err
}

func (a *agent) fetchInputs(ctx context.Context, root *os.Root, inputs []node.Input) error {
	cache := transfer.OpenCache(transfer.CacheOptions{Dir: a.cacheDir, JobsFollow: a.KeepWarm, OnShare: a.Shared != "", Free: a.freeBytes})
	defer cache.Close()
	filler := transfer.Filler{Source: a.azure, Root: root, Store: a.Store, Cache: cache, Tick: a.Times.Tick, Stall: a.Times.Stall}
	return filler.Fill(ctx, inputs)
}

// freeBytes takes a disk that cannot be measured to have room, and leaves it to say otherwise.
func (a *agent) freeBytes() int64 {
	free, _, err := diskSpace(a.dir)
	if err != nil {
		return math.MaxInt64
	}
	return int64(free)
}

// unpackWorkdir is for one that was sent as an archive.
func (a *agent) unpackWorkdir(ctx context.Context, root *os.Root) error {
	if a.Workdir == "" {
		return nil
	}
	archive, err := a.azure.Open(ctx, a.Workdir)
	if err != nil {
		return err
	}
	defer archive.Close()
	return transfer.Unpack(root, archive)
}
