package slurmcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/indexes"
	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/internal/slurm"
	"github.com/ebb/ebb/job"
)

// recent is how many of the newest jobs a list is made from.
const recent = 1000

// entry is what Slurm counts as a job: a whole one, or an index of an array.
type entry struct {
	job   job.Job
	state string
	// number is the job's, or the index's own.
	number int64
	// index is "" outside an array. Those that wait are one entry, as in "[3-9%2]".
	index string
	code  *int
}

func (e entry) id() string {
	if e.index == "" {
		return fmt.Sprint(e.job.Number)
	}
	return fmt.Sprint(e.job.Number, "_", e.index)
}

const pending, running, completing, completed, failed, cancelled = "PENDING", "RUNNING", "COMPLETING", "COMPLETED", "FAILED", "CANCELLED"

var shortStates = map[string]string{
	pending: "PD", running: "R", completing: "CG", completed: "CD", failed: "F", cancelled: "CA", "TIMEOUT": "TO", "NODE_FAIL": "NF", "PREEMPTED": "PR",
}

func (e entry) isLive() bool {
	return e.state == pending || e.state == running || e.state == completing
}

// isAmong is false outside an array.
func (e entry) isAmong(chosen []int) bool {
	index, err := strconv.Atoi(e.index)
	return err == nil && slices.Contains(chosen, index)
}

func stateOf(j job.Job) string {
	switch j.State {
	case job.Queued, job.Provisioning:
		return pending
	case job.Running:
		return running
	case job.Succeeded:
		return completed
	case job.Canceled:
		return cancelled
	}
	return cmp.Or(map[job.Reason]string{
		job.ReasonMaxTime: "TIMEOUT", job.ReasonNodeFailed: "NODE_FAIL", job.ReasonEvicted: "PREEMPTED", job.ReasonDependencyFailed: cancelled,
	}[j.Reason], failed)
}

// jobNumbered also finds an array by the number of one of its indexes.
func (s *Session) jobNumbered(ctx context.Context, number string) (job.Job, error) {
	if _, err := strconv.ParseUint(number, 10, 32); err != nil {
		return job.Job{}, errUnknownJob
	}
	j, err := s.client.Job(ctx, number)
	if refusal, refused := errors.AsType[*client.Error](err); refused && refusal.Status == http.StatusNotFound {
		return j, errUnknownJob
	}
	return j, err
}

// jobID matches a number, then one index or a list of them, and then a step, as in 7, 7_2, 7_[1,3%2] or 7.batch.
var jobID = regexp.MustCompile(`^(\d{1,10})(?:_(\d+)|_\[([\d,:-]+)(?:%\d+)?\])?(?:\.\w+)?$`)

// find returns the entries that the ids name, and leaves out those that name nothing.
// With no ids, it returns those of the recent jobs that are wanted, oldest first.
func (s *Session) find(ctx context.Context, ids []string, wanted func(job.Job) bool) (found []entry, err error) {
	if len(ids) == 0 {
		return s.findRecent(ctx, wanted)
	}
	known, seen := map[string][]entry{}, map[int64]bool{}
	for _, id := range slurm.SplitList(strings.Join(ids, ",")) {
		m := jobID.FindStringSubmatch(id)
		if m == nil {
			return nil, slurmsWords(fmt.Sprintf("Invalid job id %.40s", id))
		}
		number, list := m[1], m[2]+m[3]
		if _, loaded := known[number]; !loaded {
			known[number], err = s.entriesNumbered(ctx, number)
			if err != nil {
				return nil, err
			}
		}
		chosen, noList := indexes.Parse(indexes.AsRange(list))
		for _, e := range known[number] {
			hasNumber := fmt.Sprint(e.job.Number) == number || fmt.Sprint(e.number) == number
			isChosen := noList != nil || e.isAmong(chosen.Indexes)
			if hasNumber && isChosen && !seen[e.number] {
				seen[e.number] = true
				found = append(found, e)
			}
		}
	}
	return found, nil
}

func (s *Session) entriesNumbered(ctx context.Context, number string) ([]entry, error) {
	j, err := s.jobNumbered(ctx, number)
	if errors.Is(err, errUnknownJob) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	s.bringBack(ctx, j)
	return s.entriesOf(ctx, j)
}

func (s *Session) findRecent(ctx context.Context, wanted func(job.Job) bool) (found []entry, err error) {
	page, err := s.client.Jobs(ctx, client.JobsOptions{Limit: recent})
	slices.SortFunc(page.Jobs, func(a, b job.Job) int { return cmp.Compare(a.Number, b.Number) })
	for _, j := range page.Jobs {
		if s.bringBack(ctx, j); j.Number == 0 || !wanted(j) {
			continue
		}
		entries, err := s.entriesOf(ctx, j)
		if err != nil {
			return nil, err
		}
		found = append(found, entries...)
	}
	return found, err
}

func (s *Session) entriesOf(ctx context.Context, j job.Job) ([]entry, error) {
	entries := []entry{{job: j, state: stateOf(j), number: j.Number, code: j.ExitCode}}
	if j.Array != nil {
		results, err := s.client.Indexes(ctx, j.ID)
		if err != nil {
			return nil, err
		}
		entries = indexEntries(j, results)
	}
	// A program that hears of the end goes to read the files.
	filesUnderWay := isExpected(j)
	for i, e := range entries {
		if filesUnderWay && !e.isLive() && e.state != cancelled {
			entries[i].state = completing
		}
	}
	return entries, nil
}

// indexEntries has to guess which indexes are running. The nodes take them in order, at least one each.
func indexEntries(j job.Job, results job.Indexes) (entries []entry) {
	list := func(ranges string) []int {
		array, _ := indexes.Parse(indexes.AsRange(ranges)) // "" has none
		return array.Indexes
	}
	codes := map[int]int{}
	for _, index := range list(results.Succeeded) {
		codes[index] = 0
	}
	for _, index := range list(results.Failed) {
		codes[index] = 1
	}
	for code, ranges := range results.ExitCodes {
		for _, index := range list(ranges) {
			codes[index] = code
		}
	}
	array, _ := indexes.Parse(j.Spec.Array) // the server has checked it
	toRun := min(j.Spec.Nodes, cmp.Or(array.AtOnce, j.Spec.Nodes))
	for position, index := range array.Indexes {
		e := entry{job: j, state: stateOf(j), number: j.Number + 1 + int64(position), index: strconv.Itoa(index)}
		switch code, ended := codes[index]; {
		case ended && code == node.IndexTimeUp:
			e.state = "TIMEOUT"
		case ended && code != 0:
			e.state, e.code = failed, &code
		case ended:
			e.state, e.code = completed, &code
		case e.state == running:
			if toRun--; toRun < 0 {
				e.state = pending
			}
		}
		entries = append(entries, e)
	}
	return entries
}

// joinWaiting makes one entry of the indexes of an array that wait.
func joinWaiting(entries []entry) (joined []entry) {
	isWaitingIndex := func(e entry) bool { return e.index != "" && e.state == pending }
	waiting := map[string][]int{}
	for _, e := range entries {
		if isWaitingIndex(e) {
			index, _ := strconv.Atoi(e.index) // Until they are joined, each has one index.
			waiting[e.job.ID] = append(waiting[e.job.ID], index)
		}
	}
	for _, e := range entries {
		if isWaitingIndex(e) {
			all, isFirst := waiting[e.job.ID]
			if !isFirst {
				continue
			}
			delete(waiting, e.job.ID)
			slices.Sort(all)
			list := indexes.Ranges(all)
			if _, atOnce, limited := strings.Cut(e.job.Spec.Array, "%"); limited {
				list += "%" + atOnce
			}
			e.number, e.index = e.job.Number, "["+list+"]"
		}
		joined = append(joined, e)
	}
	return joined
}

// keep leaves the entries that squeue's, sacct's or scancel's options ask for.
func (s *Session) keep(entries []entry, o slurm.Options) []entry {
	users, states := o.List("user"), strings.ToUpper(strings.Join(o.List("states", "state"), ","))
	if o.Has("me") {
		users = append(users, s.login())
	}
	return slices.DeleteFunc(entries, func(e entry) bool {
		among := func(wanted []string, values ...string) bool {
			return len(wanted) == 0 || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(wanted, value) })
		}
		inState := states == "" || among(strings.Split(states, ","), "ALL", e.state, shortStates[e.state])
		return !inState || !among(users, e.job.Spec.Tags[userTag], e.job.SubmittedBy) || !among(o.List("name", "jobname"), e.job.Name) ||
			!among(o.List("partition"), partitionOf(e.job)) || !among(o.List("account", "accounts"), e.job.Spec.Project)
	})
}

func partitionOf(j job.Job) string { return cmp.Or(j.Target, strings.Join(j.Spec.Target, ",")) }

// record has the entry's values, as squeue and scontrol show them.
func (e entry) record(now time.Time) slurm.Record {
	j, spec := e.job, e.job.Spec
	nodes, limit := spec.Nodes, time.Duration(spec.MaxTime)
	if e.index != "" {
		nodes, limit = 1, time.Duration(cmp.Or(spec.IndexTime, spec.MaxTime))
	}
	start, end, hosts, reason := j.StartedAt, j.FinishedAt, "", "None"
	switch {
	case e.state == pending && len(spec.After)+len(spec.AfterAny) > 0 && j.Attempt == 0:
		start, reason = time.Time{}, "Dependency"
	case e.state == pending:
		start, reason = time.Time{}, "Resources"
	case !start.IsZero():
		hosts = cmp.Or(j.Pool, spec.Cluster) // The nodes have no names that this computer could use.
	}
	elapsed := time.Duration(0)
	if !start.IsZero() {
		elapsed = cmp.Or(end, now).Sub(start)
	}
	cpus := cmp.Or(spec.Slurm.Tasks, nodes*cmp.Or(spec.PPN, 1)) * cmp.Or(spec.Slurm.CPUsPerTask, 1)
	return slurm.Record{
		"JOBID": e.id(), "JOBIDRAW": fmt.Sprint(e.number), "ARRAY_JOB_ID": fmt.Sprint(j.Number), "ARRAY_TASK_ID": cmp.Or(strings.Trim(e.index, "[]"), "N/A"),
		"NAME": printable(j.Name), "USER": printable(cmp.Or(spec.Tags[userTag], j.SubmittedBy)), "ACCOUNT": cmp.Or(printable(spec.Project), "(null)"),
		"PARTITION": partitionOf(j), "WORK_DIR": printable(cmp.Or(spec.Slurm.Dir, spec.Slurm.SubmitDir)), "COMMENT": "(null)",
		"ST": shortStates[e.state], "STATE": e.state, "REASON": reason, "EXITCODE": e.exitCode(),
		"NODES": fmt.Sprint(nodes), "CPUS": fmt.Sprint(cpus), "NODELIST": hosts, "NODELIST(REASON)": cmp.Or(hosts, "("+reason+")"),
		"SUBMIT_TIME": stamp(j.CreatedAt), "START_TIME": stamp(start), "END_TIME": stamp(end),
		"TIME": slurm.FormatTime(elapsed, true), "ELAPSED": slurm.FormatTime(elapsed, false), "ELAPSEDRAW": fmt.Sprint(int(elapsed.Seconds())),
		"TIME_LIMIT": slurm.FormatTime(limit, true), "TIMELIMIT": slurm.FormatTime(limit, false), "TIME_LEFT": slurm.FormatTime(limit-elapsed, true),
	}
}

// exitCode is the code, a colon, and the signal.
func (e entry) exitCode() string {
	switch {
	case e.code != nil:
		return fmt.Sprint(*e.code, ":0")
	case e.state == failed:
		return "1:0"
	}
	return "0:0"
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return "Unknown"
	}
	return t.Local().Format(slurm.Stamp)
}
