package agent

import (
	"context"

	"github.com/ebb/ebb/internal/agent/appender"
	"github.com/ebb/ebb/internal/agent/transfer"
	"github.com/ebb/ebb/internal/node"
)

// keepOwnOutputs sends those of the node's working directory, if it has any of its
// own. Before the job's code could start, it has none.
func (a *agent) keepOwnOutputs() {
	if a.limits.startedAt().IsZero() || a.indexesHaveOwnDirs() {
		return
	}
	ranRanks := a.exchange != nil && a.exchange.RanCommand()
	ranJobsCode := a.runsOnEveryNode() || ranRanks
	hasOwnFiles := a.Shared == "" && ranJobsCode
	if a.isHead() || hasOwnFiles {
		a.keepOutputs(a.log, a.workDir, a.ownPart())
	}
}

// ownPart starts the paths of this node's outputs.
func (a *agent) ownPart() string {
	if a.isHead() {
		return ""
	}
	return node.PartOfNode(a.rank)
}

// keepOutputs sends the log first: it is small, and says what went wrong.
func (a *agent) keepOutputs(log *appender.Appender, dir, part string) {
	if len(a.Outputs) == 0 {
		return
	}
	_ = log.Flush() // the flush after the outputs reports it
	keeper := transfer.Keeper{
		Storage: a.azure, Patterns: a.Outputs, Except: a.given, Manifest: a.manifest,
		Tick: a.Times.Tick, Stall: a.Times.Stall, Progress: a.madeProgress, PartsAtOnce: 1,
	}
	if a.saver != nil {
		keeper.IsAnothers = a.saver.IsOnlyLent
	}
	if a.indexesHaveOwnDirs() {
		keeper.PartsAtOnce = a.slotCount()
	}
	report := keeper.Keep(context.Background(), dir, part)
	// It is usual for only one of several nodes to write a file.
	if part != node.PartOfNode(a.rank) {
		for _, pattern := range report.Unmatched {
			say(log, "no file matches the output %s", pattern)
		}
	}
	for _, failure := range report.Failures {
		say(log, "%s", failure)
	}
	if more := report.Failed - len(report.Failures); more > 0 {
		say(log, "%d more outputs could not be kept", more)
	}
}
