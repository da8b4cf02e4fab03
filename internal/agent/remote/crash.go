package remote

import (
	"errors"
	"sync"
)

// When a rank crashes, MPICH kills the ranks of those daemons that have connected by then. A daemon
// that connects later starts its ranks all the same, and they wait for the others without end.
// So a crashed rank stays until the launch is barred on every node. Any other rank has then either
// started, so that MPICH knows its daemon, or will learn from Join that it must not start.

// ErrBarred is what Join returns after a crash has been reported.
var ErrBarred = errors.New("another rank has crashed")

// ReportCrash returns once the launch is barred on every node that can be reached.
func (f Folder) ReportCrash(launch string) error {
	return f.tell(request{Kind: reportCrash, Host: ThisNode, ID: launch})
}

// barEverywhere tells the other nodes only once, since all of a node's ranks may crash together.
func (e *Exchange) barEverywhere(id string) {
	e.launches.bar(id).announcing.Do(func() {
		var telling sync.WaitGroup
		for _, peer := range e.Roll {
			if e.Endpoint != nil && !e.Self.IsCalled(peer.Address) {
				// A node that is gone starts no ranks.
				telling.Go(func() { _ = e.tellPeer(peer, request{Kind: barLaunch, Host: peer.Address, ID: id}) })
			}
		}
		telling.Wait()
	})
}

// bar keeps any more of the launch's ranks from starting on this node.
func (all *launches) bar(id string) launch {
	return all.change(id, func(l *launch) { l.barred = true })
}
