package simulation

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/job"
)

// noteCap follows a job's row, from which alone it is known whether a lower cap has reached Azure.
func (c *checker) noteCap(id string, row []byte) {
	_, rest, _ := bytes.Cut(row, []byte(`"max_cost":`))
	if end := bytes.IndexAny(rest, ",}"); end > 0 {
		usd, _ := strconv.ParseFloat(string(rest[:end]), 64) // What is no number is no cap.
		if c.highestCaps[id] = max(c.highestCaps[id], usd); usd < c.highestCaps[id] {
			c.oldCapHolds[id] = bytes.Contains(row, []byte(`"extending":true`)) || bytes.Contains(row, []byte(`"lowering":true`))
		}
	}
}

// capInForce is the cap that a job shows, unless it is lower than the one that Azure is known to keep.
func (c *checker) capInForce(id string, shown float64) float64 {
	if c.oldCapHolds[id] {
		return c.highestCaps[id]
	}
	return shown
}

func hasLimit(j job.Job) bool { return j.Limit != nil }

// leastNamed is the limits with the cap that a refusal says would do.
func leastNamed(refusal error) string {
	return "max_cost: " + regexp.MustCompile(`\$[\d.]+`).FindString(fmt.Sprint(refusal))
}

const endless = "run: 1000000 0, max_time: 72h, "

func TestALowerCapHoldsWhileEbbIsDown(t *testing.T) {
	for _, backend := range []string{"batch", "vm"} {
		s := tell(t, onBackend(backend))
		id := s.submit(endless + "max_cost: 200")
		s.until(id, hasLimit)
		tried, err := s.engine.TryExtension(context.Background(), id, job.Limits{MaxCost: 8}, "user")
		s.expect(err == nil && s.checks.view(id).Spec.MaxCost == 200, "a dry run has changed the cap, or failed: %v", err)
		s.expect(s.extend(id, "max_cost: 8") == nil && s.checks.view(id).Extending, "it was refused, or needs no word from Azure")
		asked := s.now
		j := s.until(id, hasLimit)
		s.expect(*j.Limit == *tried.Limit && s.now.Sub(asked) < time.Minute, "after %v it has %+v, and was promised %+v", s.now.Sub(asked), j.Limit, tried.Limit)
		s.intercept = func(string) error { return errFault }
		s.run(6 * time.Hour)
		s.intercept = nil
		s.ends(id, job.ReasonMaxCost, "max_cost ($8.00)")
		s.expect(s.wholeBill() > 7 && s.wholeBill() <= 8, "the bill on %s is $%v", backend, s.wholeBill())
		s.says(fmt.Sprint(j.Events), "user lowered max_cost to $8.00")
	}
}

func TestALowerCapThatAzureNeverTakesIsNotConfirmedAndStillStopsTheJob(t *testing.T) {
	for _, call := range []string{"stamp pool", "put blob"} {
		s := tell(t, nil)
		id := s.submit(endless + "max_cost: 200")
		s.until(id, hasLimit)
		s.failing(call)
		s.expect(s.extend(id, "max_cost: 8") == nil, "it was refused")
		j := s.ends(id, job.ReasonMaxCost)
		s.expect(!strings.Contains(fmt.Sprint(j.Events), "have the new limit") && s.wholeBill() <= 8, "with a bill of $%v: %v", s.wholeBill(), j.Events)
	}
}

func TestACapFallsOnlyAsFarAsItCanBeKept(t *testing.T) {
	moments := map[string]func(job.Job) bool{
		"queued":  func(job.Job) bool { return true },
		"booting": func(j job.Job) bool { return strings.Contains(j.Message, "creating pool") },
		"running": hasLimit,
	}
	for _, backend := range []string{"batch", "vm", "aks", "azureml"} {
		for name, moment := range moments {
			s := tell(t, onBackend(backend))
			id := s.submit("run: 1000000 0, max_time: 3h, max_cost: 200")
			s.until(id, moment)
			refusal := s.extend(id, "max_cost: 0.01")
			s.says(fmt.Sprint(refusal), "can go no lower than")
			s.expect(s.checks.view(id).Spec.MaxCost == 200, "%s on %s: a refusal has changed the cap", name, backend)
			if isFixed := name == "booting" && kinds[backend].Contained(); isFixed {
				s.says(fmt.Sprint(refusal), "no lower than it is")
			} else if err := s.extend(id, leastNamed(refusal)); err != nil {
				t.Errorf("%s on %s: %v, and then: %v", name, backend, refusal, err)
			}
			s.until(id, over)
		}
	}
}

func TestAJobUnderABudgetCanBeGivenALowerCap(t *testing.T) {
	s := tell(t, func(c *config.Config) { c.Projects = map[string]config.Project{"lab": {MonthlyBudget: 500}} })
	id := s.submit(endless + "project: lab")
	s.until(id, hasLimit)
	s.says(fmt.Sprint(s.extend(id, "max_cost: 400")), "has no max_cost")
	s.expect(s.extend(id, "max_cost: 5") == nil, "it was refused")
	s.ends(id, job.ReasonMaxCost, "max_cost ($5.00)")
}

func TestAWaitingJobSaysWhenItsCapWillEndIt(t *testing.T) {
	s := tell(t, nil)
	id, rich := s.submit(endless+"max_cost: 30"), s.submit("run: 60 0, max_time: 1h, max_cost: 30")
	foretold := time.Duration(s.checks.view(id).CapEndsAfter)
	s.expect(s.checks.view(rich).CapEndsAfter == 0, "a cap that pays for all of max_time is said to end the job")
	j := s.ends(id, job.ReasonMaxCost)
	s.expect((j.FinishedAt.Sub(j.StartedAt)-foretold).Abs() < 10*time.Minute, "it was given %v, and ran for %v", foretold, j.FinishedAt.Sub(j.StartedAt))
}

func TestAFamilyGivesBackItsSharesForALowerCap(t *testing.T) {
	s := tell(t, nil)
	first := s.family(driver + "max_cost: 600")
	children := s.children(first, 3, endless+"max_wait: 1h")
	for _, child := range children {
		s.until(child, hasLimit)
	}
	s.says(fmt.Sprint(s.extend(first, "max_cost: 1")), "can go no lower than", "cannot give back")
	s.expect(s.extend(first, "max_cost: 40") == nil && s.checks.view(first).Extending, "it was refused, or needs no word from the children")
	s.until(first, func(j job.Job) bool { return !j.Extending })
	s.intercept = func(string) error { return errFault }
	s.run(60 * time.Hour)
	s.intercept = nil
	f := s.familyEnds(first)
	s.expect(f.CapUSD == 40 && s.wholeBill() <= 40, "%+v, with a bill of $%v", f, s.wholeBill())
}

func TestAChildsLowerCapLeavesMoreForItsFamily(t *testing.T) {
	s := tell(t, nil)
	first := s.family("size: D2s_v3, run: 600 0, max_cost: 15")
	children := s.children(first, 2, endless+"max_wait: 1h")
	s.until(children[0], hasLimit)
	s.expect(s.extend(children[0], "max_cost: 1.5") == nil, "it was refused")
	limit := s.until(children[0], hasLimit).Limit
	s.expect(!limit.Shared && limit.Reason == job.ReasonMaxCost, "it is said to stop for %+v", limit)
	s.familyEnds(first)
	s.expect(s.cloud.bill[children[0]] <= 1.5 && s.cloud.bill[children[1]] > 12, "the bills are %v", s.cloud.bill)
}

func TestAJobThatHasPassedALowerCapUnheardStillGetsItsLastSave(t *testing.T) {
	s := tell(t, onBackend("batch"))
	id := s.submit(endless + "max_cost: 200, grace: 1m")
	s.until(id, hasLimit)
	s.expect(s.extend(id, "max_cost: 8") == nil, "it was refused")
	s.intercept = func(string) error { return errFault }
	s.run(6 * time.Hour)
	s.intercept = nil
	j := s.ends(id, job.ReasonMaxCost)
	s.expect(j.OutputsMissing == nil && s.now.Sub(epoch) < 6*time.Hour+15*time.Minute, "at %v, it has lost %+v", s.now.Sub(epoch), j.OutputsMissing)
}
