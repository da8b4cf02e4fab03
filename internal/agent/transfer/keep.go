package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb/ebb/internal/agent/cloud"
	"github.com/ebb/ebb/internal/node"
)

// A small file's time is nearly all waiting for its reply, so a node sends
// filesAtOnce. They are shared among its parts, but each part has leastAtOnce.
const filesAtOnce, leastAtOnce = 64, 4

// Uploader stores files in the attempt's folder.
type Uploader interface {
	Upload(ctx context.Context, name string, file *os.File, sent func(int64)) (int64, error)
}

// Keeper sends a node's outputs. It is safe for concurrent use.
type Keeper struct {
	Storage Uploader
	// Patterns are the spec's outputs.
	Patterns []string
	// Except is left out. A link to it stays a link, since the user has those files.
	Except Given
	// IsAnothers, if set, is true of a path that holds only a copy of another node's work. That is left out too.
	IsAnothers func(name string) bool
	// Manifest takes one whole line in each write.
	Manifest io.Writer
	// Tick is the pause before a file is tried again, and Stall how long a part may
	// make no progress before the rest of it is given up.
	Tick, Stall time.Duration
	// Progress is called whenever the work has got further.
	Progress func()
	// PartsAtOnce is how many calls of Keep there may be at a time.
	PartsAtOnce int
}

// Report is what a part's log should say of its outputs.
type Report struct {
	// Unmatched are the patterns that name nothing.
	Unmatched []string
	// Failures has a sentence for each of the first things that were not kept, and
	// Failed counts them all.
	Failures []string
	Failed   int
}

const mostFailuresNamed = 20

var errStalled = errors.New("sending made no progress for too long")

// Keep sends the outputs under dir, with the part as the prefix of their paths.
// A file that fails does not stop the others.
func (k *Keeper) Keep(ctx context.Context, dir, part string) Report {
	k.record(node.Line{Step: node.Started, Part: part})
	all, unmatched := findExcept(dir, k.Patterns, k.IsAnothers, k.Progress)
	all = slices.DeleteFunc(all, func(item found) bool { return k.Except.has(dir, string(item.Path)) })
	for _, item := range all {
		k.recordItem(part, item, stepOnceFound(item))
	}
	k.record(node.Line{Step: node.Listed, Part: part})
	k.sendFiles(ctx, dir, part, all)

	report := Report{Unmatched: unmatched}
	for _, item := range all {
		if item.problem == nil {
			continue
		}
		report.Failed++
		if report.Failed <= mostFailuresNamed {
			report.Failures = append(report.Failures, fmt.Sprintf("output %s could not be kept (%v)", item.Path.Text(), item.problem))
		}
	}
	return report
}

func stepOnceFound(item found) node.Step {
	switch {
	case errors.Is(item.problem, errSpecial):
		return node.Skipped
	case item.problem != nil:
		return node.Failed
	case item.IsFile():
		return node.Found
	}
	return node.Kept
}

func (k *Keeper) record(line node.Line) {
	_, _ = k.Manifest.Write(line.Encode()) // a file with no line shows as missing
	k.Progress()
}

func (k *Keeper) recordItem(part string, item found, step node.Step) {
	item.Path = node.Name(part) + item.Path
	k.record(node.Line{Step: step, Part: part, Entry: item.Entry})
}

// sendFiles notes in each item how it went.
func (k *Keeper) sendFiles(ctx context.Context, dir, part string, all []found) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	watchdog := time.AfterFunc(k.Stall, func() { giveUp(errStalled) })
	defer watchdog.Stop()
	progress := func() {
		watchdog.Reset(k.Stall)
		k.Progress()
	}
	var sending errgroup.Group
	sending.SetLimit(max(filesAtOnce/k.PartsAtOnce, leastAtOnce))
	for i := range all {
		item := &all[i]
		if stepOnceFound(*item) != node.Found {
			continue
		}
		sending.Go(func() error {
			file := filepath.Join(dir, filepath.FromSlash(string(item.Path)))
			item.Bytes, item.problem = k.send(ctx, file, node.OutputBlob(node.Name(part)+item.Path), progress)
			step := node.Kept
			if item.problem != nil {
				step = node.Failed
			}
			k.recordItem(part, *item, step)
			return nil
		})
	}
	_ = sending.Wait() // each item has its own error
}

// send tries one file until it has arrived, or never can.
func (k *Keeper) send(ctx context.Context, name, blob string, progress func()) (int64, error) {
	file, err := os.Open(name)
	if err != nil {
		return 0, errors.Unwrap(err) // the path is said elsewhere
	}
	defer file.Close()
	// A failure starts the file again from its first byte. Those bytes count as progress
	// a few times, but not for ever.
	restartsLeft := 5
	var furthest atomic.Int64
	sent := func(bytes int64) {
		if bytes > furthest.Load() {
			furthest.Store(bytes)
			progress()
		}
	}
	for ctx.Err() == nil {
		size, err := k.Storage.Upload(ctx, blob, file, sent)
		if err == nil || cloud.Lasting(err) {
			progress()
			return size, err
		}
		if furthest.Load() > 0 && restartsLeft > 0 {
			furthest.Store(0)
			restartsLeft--
		}
		time.Sleep(k.Tick)
	}
	return 0, context.Cause(ctx)
}
