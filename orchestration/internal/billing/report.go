package billing

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ebb/ebb/internal/problem"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/times"
)

// grouping names the row of a report in which an attempt on the candidate counts.
type grouping func(*rows.Job, *rows.Candidate) string

var groupings = map[string]grouping{
	"project": func(j *rows.Job, _ *rows.Candidate) string { return j.Spec.Project },
	"user":    func(j *rows.Job, _ *rows.Candidate) string { return j.By },
	"size":    func(_ *rows.Job, c *rows.Candidate) string { return c.Shape.Size.Name },
	"target":  func(_ *rows.Job, c *rows.Candidate) string { return c.Target },
	"day":     func(j *rows.Job, _ *rows.Candidate) string { return j.Created.Format(time.DateOnly) },
	"day,project": func(j *rows.Job, _ *rows.Candidate) string {
		return j.Created.Format(time.DateOnly) + " " + j.Spec.Project
	},
	"month": func(j *rows.Job, _ *rows.Candidate) string { return j.Created.Format(rows.MonthLayout) },
}

var notCounted = []string{
	"disks", "network traffic, NAT and public addresses", "storage and file shares", "licences of paid images",
	"ebb's own function app, queue and logs", "pools that no job owns", "a cluster's nodes while no job holds them", "discounts, reservations and tax",
}

// Report adds up the jobs submitted from from until to. Zero times mean the start of the month and now.
func Report(ctx context.Context, store rows.Store, by string, from, to, now time.Time) (job.Costs, error) {
	to = cmp.Or(to, now)
	lastMoment := to.Add(-time.Nanosecond).UTC()
	from = cmp.Or(from, time.Date(lastMoment.Year(), lastMoment.Month(), 1, 0, 0, 0, 0, time.UTC))
	costs := job.Costs{From: from, To: to, By: cmp.Or(by, "project"), Rows: []job.CostRow{}, NotCounted: slices.Clone(notCounted)}
	group := groupings[costs.By]
	if group == nil {
		return job.Costs{}, problem.Field("by", `must be project, user, size, target, day, month or "day,project"`)
	}
	if from.After(to) {
		return job.Costs{}, problem.Field("from", "must not be after to")
	}

	const batch = 1000
	// A time far in the future would not fit in a key.
	newest := times.NoLaterThan(to, now.Add(time.Hour)).Add(time.Microsecond)
	totals := map[string]job.CostRow{}
	err := store.Scan(ctx, rows.JobKey(rows.TimeKey(newest)), batch, func(j *rows.Job) bool {
		inPeriod := j.ID >= rows.TimeKey(from)
		if inPeriod {
			addJob(totals, j, group, now)
		}
		return inPeriod
	})
	for key, row := range totals {
		row.Key, row.CostUSD = key, Round(row.CostUSD)
		row.NodeHours, row.UnpricedNodeHours = Round(row.NodeHours), Round(row.UnpricedNodeHours)
		costs.Rows = append(costs.Rows, row)
		costs.TotalUSD = Round(costs.TotalUSD + row.CostUSD)
	}
	slices.SortFunc(costs.Rows, func(a, b job.CostRow) int { return cmp.Compare(a.Key, b.Key) })
	return costs, err
}

func addJob(totals map[string]job.CostRow, j *rows.Job, group grouping, now time.Time) {
	counted := map[string]bool{}
	for _, a := range j.Attempts {
		c := j.CandidateOf(a)
		key := group(j, c)
		row := totals[key]
		if !counted[key] {
			row.Jobs++
		}
		nodeHours, headHours := hoursOf(a, now)
		row.NodeHours += nodeHours + headHours
		row.CostUSD += AttemptCost(j, a, now)
		if !HasPrice(c) {
			row.UnpricedNodeHours += nodeHours
		}
		totals[key], counted[key] = row, true
	}
}
