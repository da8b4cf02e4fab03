package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/job"
)

func (a *app) extend() *cobra.Command {
	limits := map[string]string{}
	cmd := a.onJob("extend JOB", "Raise the max_cost or max_time of a job that waits or runs", func(ctx context.Context, c *client.Client, args []string) error {
		if len(limits) == 0 {
			return errors.New("give --max-cost, --max-time or both, as new totals")
		}
		body, _ := json.Marshal(limits) // it holds only text
		if _, err := job.ParseLimits(body); err != nil {
			return unlocated(err)
		}
		var j job.Job
		err := (&caller{client: c}).call(ctx, http.MethodPatch, "/jobs/"+args[0], body, &j)
		if err == nil {
			j, err = awaitExtension(ctx, c, j)
		}
		return a.show(j, err, func() { a.printLimits(j) })
	})
	for _, flag := range []fieldFlag{{"max-cost", "max_cost", "the new total, in US dollars"}, {"max-time", "max_time", "the new total, as in 36h"}} {
		cmd.Flags().Func(flag.name, flag.usage, func(text string) error {
			limits[flag.field] = text
			return nil
		})
	}
	return cmd
}

// awaitExtension returns once the nodes of a running job have the new limit.
func awaitExtension(ctx context.Context, c *client.Client, j job.Job) (_ job.Job, err error) {
	const patience, shortestPause, longestPause = 3 * time.Minute, 100 * time.Millisecond, 3 * time.Second
	for began := time.Now(); j.Extending && err == nil; {
		if time.Since(began) > patience {
			return j, fmt.Errorf("the nodes still have the old limit, since Azure has yet to move the backstop; ebb keeps trying, and `ebb status %s` shows how that goes", j.ID)
		}
		err = sleep(ctx, min(shortestPause+time.Since(began)/2, longestPause))
		if err == nil {
			j, err = c.Job(ctx, j.ID)
		}
	}
	if err == nil && j.State == job.Failed {
		err = fmt.Errorf("job %s has failed meanwhile: %s", j.ID, j.Message)
	}
	return j, err
}

func (a *app) printLimits(j job.Job) {
	cost := "no max_cost"
	if j.Spec.MaxCost > 0 {
		cost = "a max_cost of " + usd(new(float64(j.Spec.MaxCost)))
	}
	a.print("job %s has a max_time of %v and %s", j.ID, j.Spec.MaxTime, cost)
	if j.Limit != nil {
		a.print("it is stopped at %s", describeLimit(*j.Limit))
	}
}

var limitNames = map[job.Reason]string{job.ReasonMaxTime: "max_time", job.ReasonMaxCost: "max_cost", job.ReasonBudget: "what it has reserved of its budget"}

func describeLimit(limit job.Limit) string {
	return limit.At.Local().Format(time.DateTime) + ", for " + limitNames[limit.Reason]
}
