package simulation

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/server/access"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration"
)

func TestPartOfAGangIsHeldToTheCapWhileBlobsAreDown(t *testing.T) {
	s := tell(t, onAzureML)
	s.always("partial")
	id := s.submit("run: 60 0, nodes: 2, max_cost: 0.7, outputs: []")
	s.await("the launch", func() bool { return len(s.cloud.works) > 0 })
	s.down["blobs"] = true
	s.ends(id, job.ReasonMaxCost)
}

func TestACapHoldsWithEbbAliveOrDead(t *testing.T) {
	for _, dead := range []bool{false, true} {
		s := tell(t, nil)
		id := s.submit("run: 999999 0, size: ND96isr_H100_v5, nodes: 2, max_cost: 200, grace: 1m")
		s.codeRuns(id)
		s.down["store"] = dead
		s.run(10 * time.Hour)
		bill := s.cloud.bill[id]
		s.expect(bill > 180 && bill <= 200 && s.cloud.billingNodes() == 0, "ebb dead: %v; the bill is $%v with %d nodes", dead, bill, s.cloud.billingNodes())
		s.down["store"] = false
		j := s.ends(id, job.ReasonMaxCost, "max_cost ($200.00)")
		s.expect(math.Abs(*j.CostUSD/bill-1) < 0.05, "ebb dead: %v; it says $%v of a bill of $%v", dead, *j.CostUSD, bill)
	}
}

func TestAnOverrunIsReported(t *testing.T) {
	s := tell(t, nil)
	id := s.submit("run: 999999 0, max_cost: 1")
	s.codeRuns(id)
	s.failing("delete pool")
	s.cloud.pools[s.checks.view(id).Pool].steady = false // a pool stuck in a resize ignores its backstop
	s.run(time.Hour)
	s.expect(s.checks.view(id).OverrunUSD > 2, "overrun: %v", s.checks.view(id).OverrunUSD)
	delete(s.cloud.bill, id)
	s.cloud.pools[s.checks.view(id).Pool].billedTo = s.now
}

func TestBudgetsAreExactUnderConcurrentSubmissions(t *testing.T) {
	s := tell(t, func(c *config.Config) { c.Projects = map[string]config.Project{"lab": {MonthlyBudget: 7}} })
	s.down["queue"] = true
	accepted := 0
	for range 40 {
		s.spawn(func(ctx context.Context) {
			if _, err := s.engine.Submit(ctx, orchestration.Submission{Spec: []byte("{run: 5 0, project: lab, max_cost: 1}")}); err == nil {
				accepted++
			}
		}, nil)
	}
	s.await("every submission is answered", func() bool { return s.actors == 0 })
	page, _ := s.engine.Jobs(context.Background(), access.Named(access.KeyUser), job.Query{Limit: 100})
	s.expect(accepted == 7 && len(page.Jobs) == 7, "%d accepted, %d listed", accepted, len(page.Jobs))
}

func TestNodesThatAKSAddedAndRemovedUnseenAreOnTheBill(t *testing.T) {
	s := tell(t, onBackend("aks"))
	id := s.submit("run: 5 0, nodes: 2")
	s.await("the pool is made", func() bool { return len(s.cloud.pools) > 0 })
	s.failing("get pool")
	s.await("its nodes come and go", func() bool { return s.cloud.bill[id] > 0 && s.cloud.billingNodes() == 0 })
	s.failing()
	j, bill := s.ends(id, ""), s.cloud.bill[id]
	s.expect(*j.CostUSD >= bill && *j.CostUSD < 1.5*bill, "ebb says $%v of a bill of $%v", *j.CostUSD, bill)
}

func TestNodesThatCameAndWentAfterALaunchWithNoAnswerAreOnTheBill(t *testing.T) {
	s := tell(t, onAzureML)
	id := s.submit("run: 5 0, nodes: 2")
	s.intercept = func(name string) error {
		if s.chaos.loseReply = 0; name == "launch" {
			s.chaos.loseReply = 1
		}
		return nil
	}
	s.await("the launch has landed", func() bool { return len(s.cloud.works) > 0 })
	s.chaos.loseReply, s.intercept, s.down["store"] = 0, nil, true
	s.await("its nodes come and go", func() bool { return s.cloud.bill[id] > 0 && s.cloud.billingNodes() == 0 })
	clear(s.down)
	j, bill := s.ends(id, ""), s.cloud.bill[id]
	s.expect(*j.CostUSD >= bill, "ebb says $%v of a bill of $%v", *j.CostUSD, bill)
}

func TestTheBillAddsUpByEveryGrouping(t *testing.T) {
	s := tell(t, nil)
	total := 0.0
	for _, spec := range []string{"project: a", "project: a, size: HB176rs_v4", "project: b, size: ND96isr_H200_v5"} {
		if j := s.ends(s.submit("run: 600 0, "+spec), ""); j.CostUSD != nil {
			total += *j.CostUSD
			a := j.Attempts[0]
			s.expect(a.BootSeconds > 0 && math.Abs(a.RunSeconds-603) < 4 && a.TeardownSeconds > 0, "times: %+v", a)
		}
	}
	for by, rows := range map[string]int{"project": 2, "size": 3, "user": 1, "month": 1} {
		costs, err := s.engine.Costs(context.Background(), admin, by, time.Time{}, time.Time{})
		s.expect(err == nil && len(costs.Rows) == rows && math.Abs(costs.TotalUSD-total) < 1e-5, "by %s: %+v, %v", by, costs, err)
		s.expect(slices.ContainsFunc(costs.Rows, func(r job.CostRow) bool { return r.UnpricedNodeHours > 0 }), "by %s, the unknown price reads as zero", by)
	}
	first, _ := s.engine.Costs(context.Background(), admin, "size", epoch, epoch.Add(time.Minute))
	s.expect(len(first.Rows) == 1, "the first minute: %+v", first.Rows)
}

func TestASubmissionUnderABudgetReadsNoMoreForThereBeingManyJobs(t *testing.T) {
	s := tell(t, func(c *config.Config) { c.Projects = map[string]config.Project{"lab": {MonthlyBudget: 1e6}} })
	s.down["queue"] = true
	bytesFor := func(jobs int) int {
		before := s.store.bytesRead
		for range jobs {
			s.submit("run: 5 0, project: lab, max_cost: 1, max_wait: 1s")
		}
		return s.store.bytesRead - before
	}
	bytesFor(10)
	early := bytesFor(10)
	bytesFor(200)
	late := bytesFor(10)
	s.expect(late < early*11/10, "ten submissions read %d bytes beside 10 live jobs, and %d beside 220", early, late)
}

func TestVMsThatCameAndWentUnseenAreOnTheBillAndTheirNameIsNotUsedAgain(t *testing.T) {
	s := tell(t, onBackend("vm"))
	s.intercept = func(name string) error {
		if name == "put job" && len(s.cloud.pools) > 0 {
			s.down["store"] = true // Azure's answer to the create is never stored.
		}
		return nil
	}
	id := s.submit("run: 5 0, nodes: 2, max_cost: 0.7, outputs: []")
	s.await("its nodes come and go", func() bool { return s.cloud.bill[id] > 0 && len(s.cloud.pools) == 0 })
	s.intercept, s.down["store"] = nil, false
	j := s.ends(id, job.ReasonMaxCost)
	s.expect(*j.CostUSD >= s.cloud.bill[id], "ebb says $%v of a bill of $%v", *j.CostUSD, s.cloud.bill[id])
}

func TestAnAttemptThatRanUnseenOnAzureMLHasItsLastUploadOnTheBill(t *testing.T) {
	s := tell(t, onBackend("azureml"))
	id := s.submit("run: 20 3 0 900, max_time: 3m, max_cost: 2, retries: 1, outputs: [out]")
	s.await("it is launched", func() bool { return len(s.cloud.works) > 0 && s.actors == 0 })
	s.down["store"] = true
	s.run(time.Hour)
	clear(s.down)
	j := s.until(id, func(j job.Job) bool { return j.CostFinal })
	s.expect(*j.CostUSD >= s.cloud.bill[id], "it counts $%v of a bill of $%v", *j.CostUSD, s.cloud.bill[id])
}
