package agent

import (
	"context"
	"os"

	"github.com/ebb/ebb/internal/agent/peers"
	"github.com/ebb/ebb/internal/agent/remote"
)

// Once the nodes have met through blobs, their agents can reach each other directly.
// Packages peers and remote say how. Windows has MS-MPI's own service instead.

// listenForPeers comes before the meeting, which tells the others this node's port and key.
func (a *agent) listenForPeers(context.Context) (err error) {
	if a.spansNodes() && !a.Windows {
		a.endpoint, err = peers.Listen(a.self())
	}
	return err
}

// self is this node's entry in the roll.
func (a *agent) self() peers.Member {
	if a.endpoint != nil {
		return a.endpoint.Self
	}
	name, _ := os.Hostname() // the address serves as well
	return peers.Member{Address: a.address, Name: name}
}

func (a *agent) openExchange(context.Context) (err error) {
	if a.Windows {
		return nil
	}
	a.exchange, err = remote.Open(remote.Node{
		Folder: remote.Folder(a.scriptsDir()), Self: a.self(), Roll: a.roll, Endpoint: a.endpoint,
		Supervisor: a.supervisor, Base: a.command(), Wake: a.wake,
	})
	return err
}

// serveExchange follows once the socket and the files are the job's user's.
func (a *agent) serveExchange(job context.Context) error {
	if a.exchange != nil {
		a.exchange.Serve(job)
		close(a.calls.ready)
	}
	return nil
}

func (a *agent) closeChannel() {
	if a.exchange != nil {
		a.exchange.Close()
	}
	if a.endpoint != nil {
		a.endpoint.Close()
	}
}

// wake has the stop blob read at once.
func (a *agent) wake() { nudge(a.woken) }

// wakeOthers has the grace begin on all nodes together, and not at each one's next
// look. A node tells the head, which tells all.
func (a *agent) wakeOthers() {
	if a.exchange == nil || a.endpoint == nil {
		return
	}
	others := a.roll[:1]
	if a.isHead() {
		others = a.roll[1:]
	}
	for _, other := range others {
		go func() { _ = a.exchange.WakePeer(other) }() // it will find the blob by itself
	}
}
