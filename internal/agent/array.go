package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/otiai10/copy"

	"github.com/ebb/ebb/internal/agent/appender"
	"github.com/ebb/ebb/internal/agent/supervise"
	"github.com/ebb/ebb/internal/node"
)

// Each node has slots, and each slot draws one index after another. It appends a
// byte to drawsBlob, and the count of blocks in the reply is a number that no other
// slot can get. If a reply is lost, that index is left for the next attempt.
const drawsBlob = "draws"

// runArray returns once no index is running and none is left to draw. The slots
// may then still be sending logs and outputs, which is not the job's time.
func (a *agent) runArray(job context.Context) error {
	err := a.keepSetup(job)
	if err != nil {
		return err
	}
	err = a.azure.MakeAppendable(job, drawsBlob)
	if err != nil {
		return fmt.Errorf("cannot write to Blob Storage (%w)", err)
	}
	a.tickets = a.newAppender(node.TicketsBlob, ticketStorage{a.azure, a.manifest})
	count := a.slotCount()
	results := make(chan error, count)
	for number := range count {
		a.slots.Go(func() { (&slot{agent: a, number: number}).run(job, results) })
	}
	for range count {
		select {
		case err = <-results:
		case <-job.Done():
			err = context.Cause(job)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// slotCount deals the indexes that may run at once out over the nodes.
func (a *agent) slotCount() (count int) {
	for count < a.Array.PerNode && count*a.Nodes+a.rank < a.Array.AtOnce {
		count++
	}
	return count
}

// ticketStorage appends to a blob that all nodes write. A line that arrives twice
// does no harm there. No result may be seen before the index's outputs are.
type ticketStorage struct {
	azure
	manifest *appender.Appender
}

func (s ticketStorage) AppendAt(ctx context.Context, name string, _ int64, lines []byte) error {
	err := s.manifest.Await()
	if err == nil {
		_, err = s.Append(ctx, name, lines)
	}
	return err
}

// mostUnsent is how many finished indexes of a slot may wait to be sent.
const mostUnsent = 1000

// mostHeldIndexes is how many failed indexes of a node keep their directories for hold_on_failure.
const mostHeldIndexes = 10

// slot runs one index at a time, under a supervisor of its own. The finished ones are
// sent one after another meanwhile, so that sending takes none of the job's time.
type slot struct {
	*agent
	number     int
	supervisor *supervise.Supervisor
	queue      chan func()
	unsent     sync.WaitGroup
}

func (s *slot) run(job context.Context, result chan<- error) {
	s.queue = make(chan func(), mostUnsent)
	go func() {
		for send := range s.queue {
			send()
			s.activity.transfers.Add(-1)
			s.unsent.Done()
		}
	}()
	result <- s.runIndexes(job)
	close(s.queue)
	if s.supervisor != nil {
		s.supervisor.Close()
	}
	s.unsent.Wait()
}

// awaitRoom holds the next index back while less than a quarter of the disk is free, until those before it have been sent.
func (s *slot) awaitRoom() {
	free, total, err := diskSpace(s.indexesDir())
	if err != nil || free < total/4 {
		s.unsent.Wait()
	}
}

func (s *slot) runIndexes(job context.Context) error {
	for {
		drawn, err := s.azure.Append(job, drawsBlob, []byte{'.'})
		if err != nil {
			return fmt.Errorf("cannot draw an index (%w)", err)
		}
		if drawn > len(s.Array.Indexes) {
			return nil
		}
		if len(s.Outputs) > 0 {
			s.awaitRoom()
		}
		err = s.runIndex(job, drawn-1)
		if err != nil {
			return err
		}
	}
}

// runIndex fails only for what is not the index's own doing.
func (s *slot) runIndex(job context.Context, position int) error {
	index := s.Array.Indexes[position]
	log := s.newAppender(node.LogBlob(fmt.Sprint("i", index)), s.azure)
	dir, err := s.makeRoom(job, index, log)
	if err != nil {
		return err
	}
	saver := s.newSaver(node.GroupOfIndex(index), dir, log)
	if err := s.restoreIndex(job, index, dir, saver); err != nil {
		return err
	}
	saver.start(job, time.Now())
	interrupted, err := s.runToEnd(job, s.commandsOf(position, dir), log)
	failed, _ := errors.AsType[outcome](err)
	if err != nil && !interrupted {
		say(log, "index %d %s", index, node.DescribeExit(failed.Code, failed.Detail, s.Windows))
	}

	s.unsent.Add(1)
	s.activity.transfers.Add(1)
	s.queue <- func() {
		switch {
		case interrupted:
			saver.finish(node.End{Cause: node.CauseStop})
		case err != nil:
			saver.finish(failed.End)
		default:
			saver.halt()
		}
		s.sendIndex(index, dir, log, err != nil)
		if !interrupted {
			fmt.Fprintln(s.tickets, index, failed.Code)
		}
		if err == nil {
			saver.forget(s.tickets)
		}
	}
	if interrupted {
		return context.Cause(job)
	}
	return nil
}

// runToEnd returns once the index's processes are gone. interrupted means that the job's end has cut them short.
func (s *slot) runToEnd(job context.Context, commands []supervise.Command, log io.Writer) (interrupted bool, err error) {
	supervisorGone := false
	err = s.judge(job, node.CauseExit, func(job context.Context) (int, error) {
		code, err := s.runInTime(job, commands)
		if errors.Is(err, errIndexTime) {
			say(log, "stopping at index_time (%v): SIGTERM now, SIGKILL after %d s", s.Times.Index, s.Times.Grace/time.Second)
			s.supervisor.Clear(s.limits.stopping())
			return node.IndexTimeUp, nil
		}
		supervisorGone = errors.Is(err, supervise.ErrGone)
		return code, err
	})
	interrupted = err != nil && job.Err() != nil
	how := supervise.Tidying
	if interrupted {
		how = s.stopping(job)
		sayStopping(log, how)
	}
	s.supervisor.Clear(how)
	if supervisorGone {
		s.supervisor.Close()
		s.supervisor = nil // the next index starts another
	}
	return interrupted, err
}

func (s *slot) restoreIndex(job context.Context, index int, dir string, saver *saver) error {
	part := node.PartOfIndex(index)
	if len(s.Resumed[part]) == 0 && !saver.hasRound() {
		return nil
	}
	s.activity.transfers.Add(1)
	defer s.activity.transfers.Add(-1)
	if err := s.restore(job, dir, part, saver); err != nil {
		return err
	}
	return handOver(dir, s.supervisor.User)
}

func (s *slot) commandsOf(position int, dir string) []supervise.Command {
	variables := []string{fmt.Sprint("EBB_ARRAY_INDEX=", s.Array.Indexes[position])}
	if position < len(s.Array.Variables) {
		for name, value := range s.Array.Variables[position] {
			variables = append(variables, name+"="+value)
		}
	}
	commands := s.runCommands()
	for i := range commands {
		commands[i].Dir, commands[i].Env = cmp.Or(s.inPlace(), dir), slices.Concat(commands[i].Env, variables)
	}
	return commands
}

var errIndexTime = errors.New("the index's time is up")

// runInTime returns errIndexTime when the index's grace must begin.
func (s *slot) runInTime(job context.Context, commands []supervise.Command) (int, error) {
	if s.Times.Index == 0 {
		return s.supervisor.Run(job, commands...)
	}
	ctx, cancel := context.WithTimeoutCause(job, s.Times.Index-s.Times.Grace, errIndexTime)
	defer cancel()
	return s.supervisor.Run(ctx, commands...)
}

// makeRoom readies the supervisor, and returns the index's directory. Unless that
// is shared, it is a copy of what setup left.
func (s *slot) makeRoom(job context.Context, index int, log *appender.Appender) (dir string, err error) {
	s.activity.transfers.Add(1)
	defer s.activity.transfers.Add(-1)
	if s.supervisor == nil {
		s.supervisor, err = s.newSupervisor(job, fmt.Sprint("slot", s.number, "-", index), log)
		if err != nil {
			return "", err
		}
	}
	s.supervisor.SetOutput(log)
	if s.Shared != "" {
		return s.workDir, nil
	}
	dir = filepath.Join(s.indexesDir(), strconv.Itoa(index))
	err = copy.Copy(s.workDir, dir, copy.Options{PreserveTimes: true, PreserveOwner: os.Getuid() == 0, Skip: isSocket})
	if err != nil {
		return "", fmt.Errorf("cannot copy the working directory (%w)", err)
	}
	return dir, nil
}

// isSocket skips what a service from setup may have made, and no copy can hold.
func isSocket(info os.FileInfo, _, _ string) (bool, error) {
	return info.Mode()&os.ModeSocket != 0, nil
}

func (s *slot) sendIndex(index int, dir string, log *appender.Appender, failed bool) {
	if s.Shared == "" {
		s.keepOutputs(log, dir, node.PartOfIndex(index))
		keptForHold := false
		if failed && s.Hold != nil {
			keptForHold = s.failedIndexes.Add(1) <= mostHeldIndexes
		}
		if !keptForHold {
			_ = os.RemoveAll(dir) // what stays costs only room
		}
	}
	err := log.Flush()
	if err != nil {
		say(s.log, "the log of index %d is not whole (%v)", index, err)
	}
}
