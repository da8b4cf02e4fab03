package fairness

import (
	"slices"
	"testing"
	"time"

	"github.com/ebb/ebb/orchestration/internal/rows"
)

var (
	now          = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)
	gateA, gateB = []rows.Gate{{Key: "a", Max: 4}}, []rows.Gate{{Key: "b", Max: 4}}
)

func running(nodes int, left time.Duration) []Use {
	return []Use{{Job: "running", Nodes: nodes, From: now, Until: now.Add(left)}}
}

func TestTheOverdueComeFirstAndThenThoseWhoHaveSpentLeast(t *testing.T) {
	waiters := []rows.Waiter{
		{Job: "1", User: "big", Overdue: now.Add(time.Minute)},
		{Job: "3", User: "small"},
		{Job: "2", User: "small"},
		{Job: "4", User: "small", Overdue: now},
		{Job: "5", User: "big", Overdue: now.Add(-time.Minute)},
	}
	Sort(waiters, map[string]float64{rows.UserKey("big"): 100, rows.UserKey("small"): 1}, now)
	var got []string
	for _, w := range waiters {
		got = append(got, w.Job)
	}
	if want := []string{"5", "4", "2", "3", "1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASmallJobPassesALargeOneOnlyIfItCannotDelayIt(t *testing.T) {
	plan := Plan{"a": running(2, time.Hour)}
	plan.Book(rows.Waiter{Job: "large", Nodes: 4, Takes: time.Hour, Ways: [][]rows.Gate{gateA}}, now)
	for _, c := range []struct {
		nodes int
		takes time.Duration
		want  string
	}{
		{2, 59 * time.Minute, "nothing"},
		{2, time.Hour, "large"},
		{3, time.Minute, "running jobs"},
	} {
		got := "nothing"
		if obstacle := plan.Obstacle(rows.Waiter{Nodes: c.nodes, Takes: c.takes}, gateA, now); obstacle != nil {
			got = "running jobs"
			if ahead := obstacle.Ahead(); ahead != nil {
				got = ahead.Job
			}
		}
		if got != c.want {
			t.Errorf("%d nodes for %v wait for %s, want %s", c.nodes, c.takes, got, c.want)
		}
	}
}

func TestAWaiterIsBookedOnlyOnTheWayThatIsFreeFirst(t *testing.T) {
	plan := Plan{"a": running(4, 2*time.Hour), "b": running(4, time.Hour)}
	plan.Book(rows.Waiter{Job: "next", Nodes: 1, Takes: time.Hour, Ways: [][]rows.Gate{gateA, gateB}}, now)
	if len(plan["a"]) != 1 || len(plan["b"]) != 2 || !plan["b"][1].From.Equal(now.Add(time.Hour)) {
		t.Errorf("the plan is %+v", plan)
	}
}
