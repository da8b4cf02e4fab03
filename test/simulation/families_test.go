package simulation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/protocol/problem"
	"github.com/ebb/ebb/internal/server/access"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration"
)

// planFamilies has some scripts start jobs, which may do so in turn.
func planFamilies(w *world, s setting) {
	const mostChildren = 4
	w.whenCodeStarts = func(k *work) {
		for range w.rand.IntN(3) {
			if w.children == mostChildren {
				break
			}
			w.children++
			spec, key := childSpec(w, s), fmt.Sprint("child", w.children)
			w.after(w.upTo(20*time.Second), func() { w.startChild(k.ID, spec, key, 3) })
		}
		if !w.checks.requeued[k.ID] && w.chance(0.15) {
			w.after(w.upTo(20*time.Second), func() {
				w.checks.requeued[k.ID] = true
				w.spawn(func(ctx context.Context) { _, _ = w.engine.Requeue(ctx, k.ID, "job") }, nil)
			})
		}
	}
}

func childSpec(w *world, s setting) string {
	long := "90m"
	if s.panics {
		long = "10m" // All nodes must be gone an hour into a panic.
	}
	lines := []string{
		"run: " + w.pick("5 0", "60 0", "20 3", "100000 0") + w.pick(" 0 0", " 0 0", " 0 400") + w.pick(" 1", " 10"), "max_wait: 10m",
		"max_time: " + w.pick("3m", long), w.pick("", "size: D2s_v3", "size: D2s_v3"), w.pick("", "", "max_cost: 1"), w.pick("", "", "spot: prefer"),
	}
	if s.cluster {
		lines = lines[:3]
	} else if !kinds[s.backend].Contained() {
		lines = append(lines, "keep_warm: 2m")
	}
	return strings.Join(lines, "\n")
}

// startChild tries again with the same key after a failure, as sbatch does.
func (w *world) startChild(parent, spec, key string, tries int) {
	var j job.Job
	var err error
	by := w.checks.view(parent).Owner
	w.spawn(func(ctx context.Context) {
		j, err = w.engine.Submit(ctx, orchestration.Submission{Spec: []byte(spec), By: by, Parent: parent, IdempotencyKey: key})
	}, func(crashed bool) {
		refusal, refused := errors.AsType[*problem.Error](err)
		if !crashed && err == nil {
			w.checks.accepted[j.ID] = true
		} else if tries > 1 && (!refused || refusal.Status >= 500) {
			w.after(w.upTo(time.Minute), func() { w.startChild(parent, spec, key, tries-1) })
		}
	})
}

func (c *checker) firstOf(id string) string {
	if parent := c.view(id).Parent; parent != "" {
		return c.firstOf(parent)
	}
	return id
}

func (c *checker) wasCanceled(id string) bool { return c.canceled[id] || c.canceled[c.firstOf(id)] }

// checkFamilies holds that each has ended within its cap, and knows what it had and what that cost.
func (c *checker) checkFamilies(all []job.Job) {
	for _, first := range all {
		if first.Family == nil {
			continue
		}
		var bill, cost float64
		jobs := 0
		for _, j := range all {
			if c.firstOf(j.ID) == first.ID {
				bill, cost, jobs = bill+c.cloud.bill[j.ID], cost+*j.CostUSD, jobs+1
			}
		}
		f := first.Family
		if bill > c.capInForce(first.ID, f.CapUSD) || (first.Spec.MaxCost > 0 && math.Abs(f.CapUSD-float64(first.Spec.MaxCost)) > 1e-6) {
			c.broke("P6", "the family of job %s cost $%.4f, under a cap of $%.4f and a max_cost of $%.4f", first.ID, bill, f.CapUSD, first.Spec.MaxCost)
		}
		if f.EndedAt.IsZero() || f.Jobs != jobs || f.Succeeded+f.Failed+f.Canceled != jobs || math.Abs(f.CostUSD-cost) > 1e-4 {
			c.broke("family", "job %s says %+v of %d jobs that cost $%.4f", first.ID, *f, jobs, cost)
		}
	}
}

const driver, task = "size: D2s_v3, run: 100000 0, max_time: 48h, ", "size: D2s_v3, keep_warm: 2m, "

// family returns a first job whose code runs.
func (s *story) family(spec string) string {
	id := s.submit(spec)
	s.codeRuns(id)
	return id
}

func (s *story) tryChild(parent, spec string) (job.Job, error) {
	s.run(time.Millisecond)
	return s.engine.Submit(context.Background(), orchestration.Submission{Spec: []byte("{" + spec + "}"), By: s.user, Parent: parent})
}

func (s *story) children(parent string, count int, spec string) (ids []string) {
	s.t.Helper()
	for range count {
		j, err := s.tryChild(parent, spec)
		if err != nil {
			s.t.Fatal(err)
		}
		ids = append(ids, j.ID)
	}
	return ids
}

func (s *story) familyEnds(first string) job.Family {
	s.t.Helper()
	return *s.until(first, func(j job.Job) bool { return !j.Family.EndedAt.IsZero() }).Family
}

// bootsTake has the target say so too.
func (s *story) bootsTake(boot time.Duration) {
	const usual = 25 * time.Second
	a := s.config.Targets["a"]
	a.BootTime = job.Duration(boot)
	s.config.Targets["a"], s.cloud.slowerBoot = a, boot-usual
	s.deploy()
}

func (s *story) wholeBill() (usd float64) {
	for _, bill := range s.cloud.bill {
		usd += bill
	}
	return usd
}

func TestManyChildrenWithLongLimitsShareASmallCap(t *testing.T) {
	s := tell(t, func(c *config.Config) { c.Projects = map[string]config.Project{"lab": {MonthlyBudget: 3}} })
	first := s.family(driver + "project: lab, max_cost: 1")
	for _, id := range s.children(first, 40, task+"run: 30 0, max_time: 48h") {
		s.ends(id, "")
	}
	s.cancel(first)
	f := s.familyEnds(first)
	s.expect(f.Jobs == 41 && f.Succeeded == 40 && f.Canceled == 1, "%+v", f)
	s.await("the budget is settled", s.checks.settled)
	budgets, err := s.engine.Admission.BudgetsOf(context.Background(), access.Named("user"))
	s.expect(err == nil && math.Abs(budgets[0].SpentUSD-f.CostUSD) < 1e-5, "the family cost $%v, and the budget has %+v (%v)", f.CostUSD, budgets, err)
}

func TestAFamilysCapHoldsWithEbbAliveOrDead(t *testing.T) {
	for _, backend := range []string{"batch", "vm", "aks", "azureml"} {
		for _, dead := range []bool{false, true} {
			s := tell(t, onBackend(backend))
			first := s.family("size: D2s_v3, run: 999999 0, max_time: 10h, max_cost: 20")
			children := s.children(first, 3, "run: 999999 0")
			s.codeRuns(children[0])
			s.down["store"] = dead
			s.run(12 * time.Hour)
			bill := s.wholeBill()
			s.expect(bill <= 20 && (dead || bill > 15) && s.cloud.billingNodes() == 0, "on %s, ebb dead: %v; the bill is $%v", backend, dead, bill)
			s.down["store"] = false
			for _, id := range children {
				s.ends(id, job.ReasonMaxCost)
			}
		}
	}
}

func TestAScriptThatResubmitsItselfStopsAtTheCap(t *testing.T) {
	s := tell(t, nil)
	const leg = "run: 600 0, max_time: 1h"
	last := ""
	s.whenCodeStarts = func(k *work) { last = s.children(k.ID, 1, leg+", after_any: ["+k.ID+"]")[0] }
	first := s.family(leg + ", max_cost: 10")
	f := s.familyEnds(first)
	s.ends(last, job.ReasonMaxCost, "its family's cap ($10.00)")
	s.expect(f.Succeeded >= 8 && f.Failed >= 1 && s.wholeBill() > 9, "%+v, with a bill of $%v", f, s.wholeBill())
}

func TestALongChildDrawsAsItGoesAndAnExtensionReachesIt(t *testing.T) {
	s := tell(t, nil)
	first := s.family("size: D2s_v3, run: 60 0, max_cost: 8")
	child := s.children(first, 1, "run: 14400 0")[0]
	s.until(first, over)
	j := s.until(child, func(j job.Job) bool { return j.Limit != nil })
	foretold := *j.Limit
	j = s.until(child, func(j job.Job) bool { return strings.Contains(fmt.Sprint(j.Events), "nears its family's cap") })
	s.expect(foretold.Shared && foretold.At.Sub(j.Limit.At).Abs() < 5*time.Minute, "it was said to stop at %+v, and then at %+v", foretold, j.Limit)
	s.says(fmt.Sprint(j.Events), "`ebb extend "+first+"`")
	_, err := s.engine.Extend(context.Background(), child, job.Limits{MaxCost: 30}, "user")
	s.says(fmt.Sprint(err), "`ebb extend "+first+"` raises that")
	_, err = s.engine.Extend(context.Background(), first, job.Limits{MaxCost: 30}, "user")
	s.expect(err == nil, "%v", err)
	s.ends(child, "")
}

func TestCancelingTheFirstJobEndsAllUnlessAJobAsks(t *testing.T) {
	s := tell(t, nil)
	first := s.family(driver + "max_cost: 50")
	child := s.children(first, 1, task+"run: 100000 0")[0]
	s.codeRuns(child)
	others := append(s.children(child, 2, task+"run: 100000 0"), s.children(child, 1, "run: 5 0, after: ["+child+"]")...)
	s.checks.canceled[first] = true
	_, err := s.engine.CancelAlone(context.Background(), first, "job")
	s.until(first, over)
	s.expect(err == nil && s.checks.view(child).State == job.Running, "the child is %s (%v)", s.checks.view(child).State, err)
	_, err = s.engine.Delete(context.Background(), first, "user")
	s.says(fmt.Sprint(err), "jobs that it has started are still live")
	s.cancel(first)
	for _, id := range append(others, child) {
		s.ends(id, job.ReasonCanceled)
	}
	_, err = s.tryChild(child, "run: 5 0")
	s.says(fmt.Sprint(err), "can start no other")
}

func TestAChildGainsNothingThatItsParentLacks(t *testing.T) {
	s := tell(t, func(c *config.Config) {
		c.Projects, c.Webhooks = map[string]config.Project{"lab": {}, "other": {}}, map[string]config.Webhook{"team": {}}
	})
	stranger := s.family("run: 60 0, project: lab")
	_, err := s.tryChild(stranger, "run: 5 0")
	s.says(fmt.Sprint(err), "a job with no cap cannot start others")
	first := s.family("run: 600 0, project: lab, max_cost: 20, image: lab/tools, env: {A: b}, secret_env: {TOKEN: hunter2hunter2}")
	for spec, want := range map[string]string{
		"after: [" + stranger + "]": "is not of the family", "inputs: {a: 'job:" + stranger + "'}": "is not of the family",
		"notify: team": "set it in the first job", "origin: {job: " + stranger + "}": "", "size: ND96isr_H100_v5, nodes: 8": "too small to start",
	} {
		_, err := s.tryChild(first, "run: 5 0, "+spec)
		s.expect(err != nil && strings.Contains(err.Error(), want), "%s: %v", spec, err)
	}
	j, err := s.tryChild(first, "run: 5 0, project: other")
	s.expect(err == nil && j.Parent == first && j.Spec.Project == "lab" && j.Spec.Image == "lab/tools" && j.Spec.Env["A"] == "b", "%+v (%v)", j, err)
	s.whenCodeStarts = func(k *work) {
		s.expect(k.SecretEnv["TOKEN"] == "hunter2hunter2", "it has the secrets %v", k.SecretEnv)
	}
	s.ends(j.ID, "")
}

func TestAFamilyBootsOnlyTheNodesThatItsQueueNeedsAndKeepsNoneAtItsEnd(t *testing.T) {
	pools := func(run string) int {
		s := tell(t, nil)
		s.bootsTake(10 * time.Minute)
		first := s.family("size: D2s_v3, run: 60 0, max_cost: 50")
		children := s.children(first, 20, "size: D2s_v3, keep_warm: 1h, run: "+run)
		for _, id := range children {
			s.ends(id, "")
		}
		ended := s.now
		s.expect(s.familyEnds(first).EndedAt.Sub(ended) < 10*time.Minute, "nodes stayed warm after the family's end")
		return len(s.checks.created) - 1
	}
	if short, long := pools("10 0"), pools("7200 0"); short != 4 || long != 20 {
		t.Errorf("20 short jobs got %d pools, and 20 long ones %d", short, long)
	}
}

func TestARequeuedJobGetsAFreshTimeLimitWithinItsCap(t *testing.T) {
	s := tell(t, func(c *config.Config) { c.Projects = map[string]config.Project{"lab": {MonthlyBudget: 100}} })
	s.whenCodeStarts = func(k *work) {
		s.after(50*time.Minute, func() {
			s.checks.requeued[k.ID] = true
			_, _ = s.engine.Requeue(context.Background(), k.ID, "job") // The last attempt has ended by then.
		})
	}
	j := s.ends(s.submit("run: 100000 0, max_time: 1h, max_wait: 5m, project: lab, max_cost: 12"), job.ReasonMaxCost, "max_cost ($12.00)")
	s.expect(j.Attempt == 4 && j.Attempts[2].Reason == job.ReasonRequeued, "its attempts are %+v", j.Attempts)
}

func TestAJobThatStartsItsNextLegAsItEndsHandsOnItsPoolAtOnce(t *testing.T) {
	const leg = "size: D2s_v3, keep_warm: 30m, run: 60 0"
	s := tell(t, nil)
	var codeEnds time.Time
	s.whenCodeStarts = func(*work) { codeEnds = s.now.Add(time.Minute) }
	first := s.family(leg + ", max_cost: 20")
	s.run(codeEnds.Sub(s.now))
	next := s.children(first, 1, leg+", after: ["+first+"]")[0]
	submitted := s.now
	s.ends(next, "")
	s.expect(s.now.Sub(submitted) < 5*time.Minute && len(s.checks.created) == 1, "it took %v and %d pools", s.now.Sub(submitted), len(s.checks.created))
}

func TestAFirstJobWhoseCodeHasEndedLeavesItsFamilyTheMoneyThatItCannotUse(t *testing.T) {
	for what, rest := range map[string]string{"a hold": "run: 60 3, hold_on_failure: 2h", "a long upload": "run: 60 0 0 7200, outputs: [out]"} {
		for _, backend := range []string{"batch", "vm"} {
			t.Run(what+" on "+backend, func(t *testing.T) {
				s := tell(t, onBackend(backend))
				var codeEnds time.Time
				s.whenCodeStarts = func(*work) { codeEnds = s.now.Add(time.Minute) }
				first := s.family("size: D2s_v3, max_cost: 20, " + rest)
				firstEnds := codeEnds
				s.run(firstEnds.Sub(s.now))
				s.ends(s.children(first, 1, "size: D2s_v3, run: 60 0")[0], "")
				s.expect(s.now.Sub(firstEnds) < 15*time.Minute, "the child took %v", s.now.Sub(firstEnds))

				j := s.until(first, func(j job.Job) bool { return j.Released })
				s.expect(s.now.Sub(firstEnds) >= 2*time.Hour && j.OutputsMissing == nil, "its nodes went after %v, and it lacks %+v", s.now.Sub(firstEnds), j.OutputsMissing)
			})
		}
	}
}
