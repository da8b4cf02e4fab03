// Package appender sends a stream of bytes to an append blob as they come. It
// keeps them in memory meanwhile, so a full disk costs a log nothing.
package appender

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ebb/ebb/internal/agent/cloud"
)

const (
	// largestBlock is what every version of Blob Storage takes in one append.
	largestBlock = 4 << 20
	// backlog is how much may wait to be sent before writers have to wait too.
	backlog = 2 * largestBlock
	// A blob takes 50,000 blocks, so the pause grows by a tick after this many.
	blocksPerTick = 250
)

// Storage holds append blobs.
type Storage interface {
	MakeAppendable(ctx context.Context, name string) error
	AppendAt(ctx context.Context, name string, length int64, data []byte) error
}

// Options are the same for all of a node's appenders.
type Options struct {
	Storage Storage
	// Tick is the pause between two blocks that are not full.
	Tick time.Duration
	// Stall is how long Flush waits for Blob Storage to take a block.
	Stall time.Duration
	// Sent is called after each block.
	Sent func()
}

// errStalled means that Blob Storage took nothing for Options.Stall.
var errStalled = errors.New("no answer from Blob Storage")

// Appender is the only writer of its blob. It is safe for concurrent use.
type Appender struct {
	Options
	name string
	// hurry cuts the sender's pause short.
	hurry chan struct{}

	mu sync.Mutex
	// changed is closed, and replaced, whenever the fields below change.
	changed chan struct{}
	waiting bytes.Buffer
	// written counts the bytes that were accepted, and length those that have arrived.
	written, length int64
	blocks          int
	sending         bool
	// broken is why nothing more will be sent.
	broken error
}

// New returns an appender. The blob is made when there is something to put in it.
func New(name string, options Options) *Appender {
	return &Appender{Options: options, name: name, hurry: make(chan struct{}, 1), changed: make(chan struct{})}
}

// Write waits while the backlog is full. A job is held up sooner than a byte is lost.
func (a *Appender) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.waiting.Len() >= backlog && a.broken == nil {
		a.awaitChange(nil)
	}
	if a.broken != nil {
		return 0, a.broken
	}
	a.waiting.Write(p)
	a.written += int64(len(p))
	if a.waiting.Len() >= largestBlock {
		a.hurryUp()
	}
	if !a.sending {
		a.sending = true
		go a.send()
	}
	return len(p), nil
}

// Flush returns once all that was written before the call has arrived. If Blob
// Storage stalls, it gives the blob up, and no writer waits for it any longer.
func (a *Appender) Flush() error {
	return a.flush(func() <-chan time.Time { return time.After(a.Stall) })
}

// Await is Flush for a blob that is still in use: it waits out any outage.
func (a *Appender) Await() error {
	return a.flush(func() <-chan time.Time { return nil })
}

func (a *Appender) flush(timeout func() <-chan time.Time) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for goal := a.written; a.length < goal && a.broken == nil; {
		a.hurryUp()
		inTime := a.awaitChange(timeout())
		if !inTime {
			a.giveUp(errStalled)
		}
	}
	return a.broken
}

func (a *Appender) hurryUp() {
	select {
	case a.hurry <- struct{}{}:
	default:
	}
}

// awaitChange lets go of the lock while it waits.
func (a *Appender) awaitChange(timeout <-chan time.Time) (inTime bool) {
	changed := a.changed
	a.mu.Unlock()
	defer a.mu.Lock()
	select {
	case <-changed:
		return true
	case <-timeout:
		return false
	}
}

func (a *Appender) announceChange() {
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *Appender) giveUp(cause error) {
	a.broken, a.waiting = cause, bytes.Buffer{}
	a.announceChange()
}

// send runs for as long as anything waits.
func (a *Appender) send() {
	for more := true; more; {
		select {
		case <-a.hurry:
		case <-time.After(a.pause()):
		}
		block, position := a.nextBlock()
		more = a.blockEnded(len(block), a.insist(block, position))
	}
}

func (a *Appender) pause() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting.Len() >= largestBlock {
		return 0
	}
	return a.Tick * time.Duration(max(1, a.blocks/blocksPerTick))
}

func (a *Appender) nextBlock() (block []byte, position int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return bytes.Clone(a.waiting.Next(largestBlock)), a.length
}

// insist sends the same block until it has arrived, or never can. A longer one
// could not be told from one that had arrived with its reply lost.
func (a *Appender) insist(block []byte, position int64) error {
	for a.failure() == nil {
		err := a.appendBlock(block, position)
		if err == nil || cloud.Lasting(err) {
			return err
		}
		time.Sleep(a.Tick)
	}
	return a.failure()
}

func (a *Appender) failure() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.broken
}

func (a *Appender) appendBlock(block []byte, position int64) error {
	if position == 0 {
		err := a.Storage.MakeAppendable(context.Background(), a.name)
		if err != nil {
			return err
		}
	}
	return a.Storage.AppendAt(context.Background(), a.name, position, block)
}

func (a *Appender) blockEnded(size int, err error) (more bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.giveUp(err)
		return false
	}
	a.length += int64(size)
	a.blocks++
	a.sending = a.waiting.Len() > 0
	a.announceChange()
	a.Sent()
	return a.sending
}
