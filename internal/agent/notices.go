package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/ebb/ebb/internal/node"
)

// Nothing can reach a node from outside, so its agent keeps reading node.NoticesBlob.

const (
	// quickestLook is the pause just after a call, when the next is likely to follow.
	quickestLook = 100 * time.Millisecond
	// slowestLook bounds how long a first call waits for its node.
	slowestLook = 2500 * time.Millisecond
)

// pauseAfter has looks come quickly while somebody is at work, and ever more slowly afterwards.
func pauseAfter(lastNews time.Time, shortest, longest time.Duration) time.Duration {
	// With this, the pause reaches a second after about three quiet minutes.
	const quietPerPause = 200
	return min(max(time.Since(lastNews)/quietPerPause, shortest), longest)
}

// readNotices goes on until ctx ends.
func (a *agent) readNotices(ctx context.Context) {
	var offset int64
	var lastCall time.Time
	answered := map[string]bool{}
	for ; ctx.Err() == nil; sleep(ctx, pauseAfter(lastCall, quickestLook, min(a.Times.Tick, slowestLook))) {
		data, _ := a.azure.ReadFrom(ctx, node.NoticesBlob, offset) // there is none until the first notice
		data = data[:bytes.LastIndexByte(data, '\n')+1]
		offset += int64(len(data))
		for line := range bytes.Lines(data) {
			var notice node.Notice
			switch {
			case json.Unmarshal(line, &notice) != nil:
			case notice.Stop:
				a.wake()
			case notice.Call != "" && notice.Rank == a.rank && !answered[notice.Call]:
				answered[notice.Call], lastCall = true, time.Now()
				a.calls.take(notice.Call)
			}
		}
	}
}

// noticeBoard is what announceStop needs of Azure.
type noticeBoard interface {
	MakeAppendable(ctx context.Context, name string) error
	Append(ctx context.Context, name string, data []byte) (blocks int, err error)
}

// announceStop follows the write of the stop blob. If it fails, the nodes find that blob a little later.
func announceStop(board noticeBoard) {
	if board.MakeAppendable(context.Background(), node.NoticesBlob) == nil {
		_, _ = board.Append(context.Background(), node.NoticesBlob, node.Notice{Stop: true}.Encode())
	}
}
