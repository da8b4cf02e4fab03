package simulation

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/files/tree"
	"github.com/ebb/ebb/internal/protocol/blobref"
	"github.com/ebb/ebb/internal/protocol/node"
)

const agentTick = 10 * time.Second

// agent models what a work's agents do. A spec's run is "SECONDS CODE", which may go on
// with the seconds that fetching takes, those that sending takes, and the megabytes that move in each second.
type agent struct {
	node.Assignment
	folder node.Folder
	status node.Status

	code                  int
	length, fetch, upload time.Duration
	megabytes             int
	// short means that the allowance has no more for a running job. refusedAt is when it first proved too small.
	short     bool
	refusedAt time.Time
	// raiseIsUnchecked means that checkRaise has yet to hold the allowance to a cap that is confirmed.
	raiseIsUnchecked bool
	// backstop is as the agents know it, and deadline is when they kill the job.
	backstop, deadline time.Time
	// heldUntil is when the work's own limit ends it, if it has one.
	heldUntil  time.Time
	lastBeat   time.Time
	relayed    node.RelayUse
	relayTerms node.RelayTerms
	// live is true while user code runs, and sending from then until the end marker.
	live, sending bool
}

func (c *cloud) put(k *work, name string, data []byte) {
	stored, _ := c.get(k, node.AccessBlob)
	if access, err := node.ParseAccess(stored); err == nil && !c.now.Before(access.Expires) {
		c.checks.broke("P7", "work %s has to write %s, and its signature has expired", k.Work, name)
	}
	c.blobs.all[k.folder.Blob(name)] = blob{data, c.now}
}

func (c *cloud) get(k *work, name string) (data []byte, exists bool) {
	found, exists := c.blobs.all[k.folder.Blob(name)]
	return found.data, exists
}

func (c *cloud) newAgent(launch node.Launch) agent {
	a := agent{folder: node.Folder(launch.FolderURL), backstop: launch.Until}
	var err error
	var length, fetch, upload int
	a.Assignment, err = node.ParseAssignment(c.blobs.all[a.folder.Blob(node.AssignmentBlob)].data)
	if removesFolder := strings.HasPrefix(a.Run, "folder="); removesFolder {
		a.Run = "5 0"
	}
	if err == nil {
		_, err = fmt.Sscan(a.Run+" 0 0 0", &length, &a.code, &fetch, &upload, &a.megabytes)
	}
	if err != nil {
		panic(err)
	}
	a.length, a.fetch, a.upload = time.Duration(length)*time.Second, time.Duration(fetch)*time.Second, time.Duration(upload)*time.Second
	if a.Times.TimeLimit > 0 {
		a.heldUntil = c.now.Add(a.Times.TimeLimit)
	}
	return a
}

func (c *cloud) startAgent(k *work, p *pool) {
	k.agent = c.newAgent(k.Agent)
	if _, claimed := c.get(k, node.ClaimBlob(0)); claimed {
		c.end(k, node.End{Cause: node.CauseNode, Detail: node.StartedTwice})
		return
	}
	c.put(k, node.ClaimBlob(0), nil)
	switch {
	case c.stopped(k):
	case k.fetch == 0:
		c.runCode(k, p)
		c.keepWatch(k)
	default:
		c.step(k, k.fetch, func() { c.runCode(k, p) })
		c.keepWatch(k)
	}
}

func (c *cloud) keepWatch(k *work) {
	if !c.beatsAreLost && c.now.Sub(k.lastBeat) >= k.Times.Silence/node.BeatsInSilence {
		k.lastBeat = c.now
		k.status.Beat++
		c.put(k, node.StatusBlob, k.status.Encode())
	}
	if k.live {
		c.relayTick(k)
	}
	if k.short = !c.transfer(k) && !c.waitsForMore(k); !c.stopped(k) {
		c.step(k, min(agentTick, k.deadline.Add(-k.Times.Grace).Sub(c.now)), func() { c.keepWatch(k) })
	}
}

func (c *cloud) runCode(k *work, p *pool) {
	delete(c.blobs.all, k.folder.Blob(node.PassBlob))
	k.status.Started = c.now
	c.put(k, node.StatusBlob, k.status.Encode())
	c.setDeadline(k)
	c.checks.codeStarts(k, p)
	k.live = true
	if c.whenCodeStarts != nil {
		c.whenCodeStarts(k)
	}
	c.put(k, node.LogBlob("0"), []byte("started\n"))
	outcome := node.End{Cause: node.CauseExit, Code: k.code}
	if k.Array != nil {
		outcome.Code = 0
		for i, index := range k.Array.Indexes {
			c.step(k, k.length*time.Duration(i)/time.Duration(len(k.Array.Indexes)), func() { c.runIndex(k, strconv.Itoa(index), k.code) })
		}
	}
	c.step(k, k.length, func() {
		c.checks.codeEnded(k, k.code)
		c.announce(k, outcome)
		c.send(k, outcome)
	})
	if k.fetch > 0 { // the watch may be asleep until after the new deadline
		c.step(k, k.deadline.Add(-k.Times.Grace).Sub(c.now), func() { c.stopped(k) })
	}
	if p.shape.Spot && c.chance(c.chaos.evict) {
		c.step(k, c.upTo(min(k.length, 2*time.Minute)), func() { c.evict(p) })
	} else if c.chance(c.chaos.requeue) {
		c.step(k, c.upTo(min(k.length, 2*time.Minute)), func() { c.takeOffNodes(k, "") })
	}
}

func (c *cloud) runIndex(k *work, index string, code int) {
	if index == c.loseIndex {
		c.loseIndex = ""
		return
	}
	if n, _ := strconv.Atoi(index); c.indexFails(n) {
		code = 1
	}
	c.checks.indexRan(k, index, code)
	tickets, _ := c.get(k, node.TicketsBlob)
	c.put(k, node.TicketsBlob, fmt.Appendf(tickets, "%s %d\n", index, code))
}

func (c *cloud) setDeadline(k *work) (forBackstop bool) {
	text, _ := c.get(k, node.UntilBlob)
	until, run, err := node.ParseLimits(string(text))
	if err == nil && (until.After(k.backstop) || k.BackstopMayComeEarlier()) {
		k.backstop = until
	}
	if run > k.Times.Run {
		k.Times.Run = run
		c.checks.runLengthened(k)
	}
	if !k.heldUntil.IsZero() && k.heldUntil.Before(k.backstop) {
		k.backstop = k.heldUntil
	}
	k.deadline = k.backstop.Add(-k.Times.Reserve)
	timeUp := k.status.Started.Add(k.Times.Run)
	if k.status.Started.IsZero() || k.deadline.Before(timeUp) {
		return true
	}
	k.deadline = timeUp
	return false
}

// stopped ends the work, after its grace, if its deadline, its allowance or ebb says so.
func (c *cloud) stopped(k *work) bool {
	outcome := node.End{Cause: node.CauseDeadline}
	if c.setDeadline(k) {
		outcome.Detail = node.NearBackstop
	}
	if c.now.Before(k.deadline.Add(-k.Times.Grace)) {
		outcome = node.End{Cause: node.CauseStop}
		if _, asked := c.get(k, node.StopBlob); !asked && !k.short {
			return false
		} else if !asked {
			outcome = node.End{Cause: node.CauseDeadline, Detail: node.OutOfAllowance}
		}
	}
	c.announce(k, outcome)
	c.step(k, min(k.Times.Grace, k.deadline.Sub(c.now)), func() { c.send(k, outcome) })
	return true
}

func (c *cloud) announce(k *work, outcome node.End) {
	k.generation++
	k.status.Outcome = outcome.String()
	c.put(k, node.StatusBlob, k.status.Encode())
}

// send has one file for each tick of its time. One that is stuck never gets further.
func (c *cloud) send(k *work, outcome node.End) {
	if !k.live {
		c.end(k, outcome)
		return
	}
	c.put(k, node.LogBlob("0"), []byte("started\nlast line\n"))
	k.live, k.sending = false, true
	files := int(k.upload / agentTick)
	finish := func(sent int) {
		c.save(k, node.LastSavesBlob(0), sent, files)
		delete(c.blobs.all, k.folder.Blob(node.RunningSaveBlob(0)))
		c.end(k, outcome)
	}
	var next func(sent int)
	next = func(sent int) {
		switch {
		case sent+1 >= files:
			finish(files)
			return
		case c.transfer(k):
			sent++
			c.save(k, node.RunningSaveBlob(0), sent, files)
		case !c.waitsForMore(k):
			finish(sent)
			return
		}
		c.step(k, agentTick, func() { next(sent) })
	}
	c.save(k, node.RunningSaveBlob(0), 0, files)
	if !c.sendingSticks {
		c.step(k, min(k.upload, agentTick), func() { next(0) })
	}
}

// save records that so many of the files have been sent. They are empty, and so need no part.
func (c *cloud) save(k *work, blob string, sent, files int) {
	index, save := &tree.Index{}, c.account
	save.Number, save.Taken, save.Trees, save.Partial, save.Final = sent+1, c.now, []tree.Ref{{Index: index}}, sent < files, true
	for i := range files {
		if name := tree.Name("file" + strconv.Itoa(i)); i < sent {
			index.Entries = append(index.Entries, tree.Entry{Path: name})
		} else {
			save.Missing.Add(name, 0)
		}
	}
	c.put(k, blob, save.Encode())
	k.status.Progress++
	c.put(k, node.StatusBlob, k.status.Encode())
}

func (c *cloud) end(k *work, outcome node.End) {
	k.sending = false
	k.generation++
	code := node.OwnFailure
	if outcome.Cause == node.CauseExit {
		code = outcome.Code
	}
	c.put(k, node.EndBlob, []byte(outcome.String()))
	stay := time.Duration(0)
	if k.Hold != nil && k.Hold.Covers(outcome) {
		stay = max(min(k.Hold.For, k.backstop.Sub(c.now)-2*agentTick), 0)
	}
	c.step(k, stay+c.upTo(time.Second), func() { c.show(k, compute.Work{State: compute.Ended, ExitCode: &code}) })
	container, marker := blobref.Split(k.folder.Blob(node.EndBlob))
	event := fmt.Appendf(nil, `{"subject":"/blobServices/default/containers/%s/blobs/%s"}`, cmp.Or(container, "ebb"), marker)
	c.post(c.now, func() {
		if !c.down["queue"] && !c.down["events"] {
			c.spawn(func(ctx context.Context) { c.engine.Event(ctx, event) }, nil)
		}
	})
}
