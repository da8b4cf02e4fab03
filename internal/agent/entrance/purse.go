package entrance

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/ebb/ebb/internal/agent/brief"
	"github.com/ebb/ebb/internal/agent/wait"
	"github.com/ebb/ebb/internal/protocol/node"
)

var errNoAllowance = errors.New("ebb has set no more of the job's cap aside for Azure Relay; `ebb exec` needs none of it")

// purse keeps the node within its allowance for Azure Relay, and tells ebb what it has used.
type purse struct {
	brief *brief.Brief
	azure Azure

	mu sync.Mutex
	// terms is nil until ebb has made the entrance.
	terms *node.RelayTerms
	used  node.RelayUse
	// stopReports is nil until there is something to report.
	stopReports func()
	// reported is only for the reports, which come one at a time.
	reported node.RelayUse
}

// spend counts the use, once the allowance has room for it.
func (p *purse) spend(ctx context.Context, more node.RelayUse) error {
	err := p.check(ctx, more)
	if err == nil && more != (node.RelayUse{}) {
		p.count(more)
	}
	return err
}

// check waits a while for ebb to raise an allowance that is too small. It does that within a few polls, unless it is down or the cap is spent.
func (p *purse) check(ctx context.Context, more node.RelayUse) error {
	const lookEvery = 200 * time.Millisecond
	for began := time.Now(); !p.allows(more); wait.Sleep(ctx, min(lookEvery, p.brief.Times.Tick)) {
		if p.readTerms(ctx); p.allows(more) {
			break
		} else if ctx.Err() != nil || time.Since(began) > p.brief.Times.Silence {
			return errNoAllowance
		}
	}
	return nil
}

func (p *purse) allows(more node.RelayUse) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.terms != nil && p.terms.Allows(node.RelayUse{Hours: p.used.Hours + more.Hours, Bytes: p.used.Bytes + more.Bytes})
}

func (p *purse) readTerms(ctx context.Context) {
	data, _ := p.azure.Read(ctx, node.RelayTermsBlob(p.brief.Rank)) // Without it, the terms stay.
	var terms node.RelayTerms
	if json.Unmarshal(data, &terms) == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.terms == nil || terms.Allowance >= p.terms.Allowance { // A lower one is stale.
			p.terms = &terms
		}
	}
}

func (p *purse) count(more node.RelayUse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used.Hours, p.used.Bytes = p.used.Hours+more.Hours, p.used.Bytes+more.Bytes
	if p.stopReports == nil {
		p.stopReports = wait.Background(context.Background(), p.keepReporting)
	}
}

// keepReporting makes a last report once it is told to stop.
func (p *purse) keepReporting(ctx context.Context) {
	for p.report(); ctx.Err() == nil; p.report() {
		wait.Sleep(ctx, p.brief.Times.Tick)
	}
}

func (p *purse) report() {
	p.mu.Lock()
	used := p.used
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), p.brief.Times.Reserve/4)
	defer cancel()
	if used != p.reported && p.azure.Write(ctx, node.RelayUseBlob(p.brief.Rank), used.Encode()) == nil {
		p.reported = used
	}
}

func (p *purse) close() {
	p.mu.Lock()
	stop := p.stopReports
	p.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// paying has each write paid for before it is made.
func (p *purse) paying(ctx context.Context, to io.Writer) io.Writer { return paidWriter{ctx, p, to} }

type paidWriter struct {
	ctx   context.Context
	purse *purse
	to    io.Writer
}

func (w paidWriter) Write(data []byte) (int, error) {
	if err := w.purse.spend(w.ctx, node.RelayUse{Bytes: int64(len(data))}); err != nil {
		return 0, err
	}
	return w.to.Write(data)
}
