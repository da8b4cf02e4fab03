package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
)

// watch follows an attempt until it has an outcome, and its nodes have sent what they can.
func (d *Decision) watch() {
	end := d.outcomeOfNodes()
	switch {
	case end == nil:
		d.checkRun()
		if d.In(rows.Running) && !d.isWithdrawing() {
			d.way().keepBackstop()
			d.confirmExtension()
			d.warnIfNearLimit()
		}
	case d.stillSending() && !end.Interrupted():
		d.awaitSending()
	default:
		d.ended(end)
	}
}

// outcomeOfNodes is nil while the job's code may still run.
func (d *Decision) outcomeOfNodes() *node.End { return cmp.Or(d.attempt.Agent.End(), d.lastWord()) }

// endIsUnknown reports whether there may be an end marker. Without it, a job that ended
// well looks like one that vanished.
func (d *Decision) endIsUnknown() bool {
	seenRunning := d.seen.Work != nil && d.seen.Work.State == compute.Running
	return !d.seen.EndRead && !seenRunning
}

// mayHaveEndedUnseen holds back a verdict on such a job for a while.
func (d *Decision) mayHaveEndedUnseen() bool {
	a := d.attempt
	return d.In(rows.Running) && d.endIsUnknown() && d.now.Before(a.Backstop) && !d.outOfPatience(a.TroubleSince)
}

// lastWord is the nodes' end marker or, failing that, what the work's exit code says.
func (d *Decision) lastWord() *node.End {
	work := d.seen.Work
	if d.seen.End != nil || work == nil || work.ExitCode == nil {
		return d.seen.End
	}
	if *work.ExitCode == node.OwnFailure && !d.runsBare() {
		return nil
	}
	end := &node.End{Cause: node.CauseExit, Code: *work.ExitCode}
	if work.OutOfMemory {
		end.Detail = node.OutOfMemory
	}
	return end
}

// checkRun looks at the nodes as well as the work: Azure leaves work that has
// lost a node queued for ever.
func (d *Decision) checkRun() {
	a, pool, work := d.attempt, d.seen.Pool, d.seen.Work
	d.poll(a.Began(), d.nearLimitAt(), d.sigtermAt(), d.limitAt())
	if d.runsBare() {
		d.do(CopyOutput{})
	}
	switch {
	case d.mayHaveEndedUnseen():
	case d.isStuckPreparing():
		a.Diagnose = true
		d.fail(job.ReasonSetupFailed, "the job's code had not started after %v; if its image or inputs need longer, raise max_wait", job.Duration(d.prepareLimit()))
	case hasLostNodes(pool):
		d.endForLostNodes(pool)
	case pool != nil && d.way().gangHasShrunk(pool):
		d.lostNode(fmt.Sprintf("only %d of %d nodes are left", len(pool.Nodes), d.Gang()))
	case d.headIsSilent():
		d.lostNode(fmt.Sprintf("the agent of node 0 gave no sign of life for %v", job.Duration(d.Silence())))
	case work != nil:
		d.checkWork(pool, work)
	}
}

func (d *Decision) checkWork(pool *compute.Pool, work *compute.Work) {
	gone := work.State != compute.Waiting && work.State != compute.Running
	switch {
	case work.Requeued:
		d.lostNode(requeuedText(work))
	case work.Failure != "":
		d.fail(work.Failure, "%s", work.Detail)
	case work.State == compute.Running:
		d.clearTrouble()
	case gone && work.ExitCode == nil && d.traits().WorkGoesWithNode:
		d.attempt.Diagnose = true
		d.lostNode(noResultText(work))
	case gone:
		d.nodeFailed(noResultText(work))
	case pool == nil || slices.ContainsFunc(pool.Nodes, func(n compute.Node) bool { return n.Busy }):
		// What state Azure gives work while its nodes prepare is not documented.
	case d.outOfPatience(times.Latest(d.attempt.Began(), d.attempt.Landed)):
		d.withdraw(func() {
			d.nodeFailed(strings.TrimSuffix("Azure did not start the work on nodes that it calls ready: "+work.Detail, ": "))
		})
	}
}

func requeuedText(work *compute.Work) string {
	return cmp.Or(work.Detail, "Azure requeued the work after losing a node")
}

func noResultText(work *compute.Work) string {
	return "the work ended without a result: " + cmp.Or(work.Detail, "it was removed from outside ebb")
}

func (CopyOutput) apply(d *Decision, result Result) { d.attempt.Copied = result.Copied }
