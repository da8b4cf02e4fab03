package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/files/tree"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/protocol/problem"
	"github.com/ebb/ebb/internal/protocol/relay"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/job"
)

// relayModel is Azure Relay's entities, by their names.
type relayModel struct {
	*world
	entities map[string]compute.Stamp
}

func (r *relayModel) Create(ctx context.Context, _, name string, stamp compute.Stamp) error {
	return r.call(ctx, "azure", "create entity", true, func() error { r.entities[name] = stamp; return nil })
}

func (r *relayModel) Delete(ctx context.Context, _, name string) error {
	return r.call(ctx, "azure", "delete entity", true, func() error { delete(r.entities, name); return nil })
}

func (r *relayModel) List(ctx context.Context, _ string) (all []compute.Resource, err error) {
	err = r.call(ctx, "azure", "list entities", false, func() error {
		for _, name := range slices.Sorted(maps.Keys(r.entities)) {
			all = append(all, compute.Resource{Kind: "entrance", Name: name, Stamp: r.entities[name]})
		}
		return nil
	})
	return all, err
}

func (r *relayModel) Sign(ctx context.Context, _, _, _ string, _ time.Time) (relay.Ticket, error) {
	return relay.Ticket{}, r.call(ctx, "azure", "sign", false, func() error { return nil })
}

func withRelay(backend string) func(*config.Config) {
	return func(c *config.Config) {
		onBackend(backend)(c)
		c.Relay = "namespace"
	}
}

// relayTick is a session on the head, which moves relayedPerTick if its terms allow that. Azure bills what the model knows to be its prices.
func (c *cloud) relayTick(k *work) {
	const usdPerHour, usdPerGB = 0.0134, 1
	data, _ := c.get(k, node.RelayTermsBlob(0))
	var terms node.RelayTerms
	if json.Unmarshal(data, &terms) != nil {
		return
	}
	if terms.Allowance < k.relayTerms.Allowance { // The agent keeps the highest.
		terms = k.relayTerms
	}
	k.relayTerms = terms
	use := node.RelayUse{Hours: 1, Bytes: k.relayed.Bytes + c.relayedPerTick}
	for !terms.Allows(use) && use.Bytes > k.relayed.Bytes {
		use.Bytes = max(use.Bytes-1<<20, k.relayed.Bytes)
	}
	if !terms.Allows(use) {
		c.checks.broke("P6", "the terms %+v of job %s do not allow what has been used", terms, k.ID)
	}
	c.bill[k.ID] += usdPerHour*float64(use.Hours-k.relayed.Hours) + usdPerGB*float64(use.Bytes-k.relayed.Bytes)/1e9
	k.relayed = use
	c.put(k, node.RelayUseBlob(0), use.Encode())
}

func (w *world) enter(ctx context.Context, id string) (name string, err error) {
	w.sessions++
	name = fmt.Sprintf("%d-%016d", max(w.checks.view(id).Attempt, 1), w.sessions)
	_, err = w.engine.Calls.Enter(ctx, id, name, "user", job.SessionRequest{KeySHA256: tree.Hash{}.String()})
	return name, err
}

// planSessions has people enter jobs at any time, and move much.
func planSessions(w *world) {
	w.relayedPerTick = int64(w.rand.IntN(3)) * 20e6
	var next func()
	next = func() {
		for _, name := range slices.Sorted(maps.Keys(w.cloud.works)) {
			if id := w.cloud.works[name].Stamp.Owner; w.chance(0.3) {
				w.request(func(ctx context.Context) { _, _ = w.enter(ctx, id) })
			}
		}
		if w.now.Sub(epoch) < stormLength {
			w.after(w.upTo(time.Minute), next)
		}
	}
	next()
}

// entered submits a job, and enters it once its code runs.
func (s *story) entered(spec string) (id, session string) {
	s.t.Helper()
	id = s.submit(spec)
	s.codeRuns(id)
	s.until(id, running)
	session, err := s.enter(context.Background(), id)
	s.expect(err == nil, "it cannot be entered: %v", err)
	return id, session
}

var allBackends = []string{"batch", "vm", "aks", "azureml"}

func TestOnlyAJobThatIsEnteredHasAnEntityAndThatGoesBeforeItsRelease(t *testing.T) {
	for _, spec := range []string{"run: 300 0", "run: 300 0, keep_warm: 1h", "run: 300 1, hold_on_failure: 5m"} {
		s := tell(t, withRelay("batch"))
		s.ends(s.submit("run: 300 0"), "")
		s.expect(s.calls["create entity"] == 0, "a job that nobody entered has an entity")
		id, _ := s.entered(spec)
		s.await("the entity is made", func() bool { return len(s.relay.entities) == 1 })
		j := s.until(id, released)
		s.expect(len(s.relay.entities) == 0 && j.Attempts[0].RelayUSD == 0.0134, "%s leaves %v, after %+v", spec, s.relay.entities, j.Attempts[0])
	}
}

func TestWhatPassesThroughTheRelayIsPaidForWithTheJobsLastMinutes(t *testing.T) {
	for _, backend := range allBackends {
		s := tell(t, withRelay(backend))
		s.relayedPerTick = 20e6 // That is $7 an hour, and the node costs about $4.
		id, _ := s.entered("run: 999999 0, max_cost: 20")
		j, bill := s.ends(id, job.ReasonMaxCost), s.cloud.bill[id]
		s.expect(bill > 17 && math.Abs(*j.CostUSD/bill-1) < 0.05 && j.Attempts[0].RelayUSD > 10 && j.OutputsMissing == nil,
			"on %s, it says $%v of a bill of $%v, with %+v", backend, *j.CostUSD, bill, j.Attempts[0])
	}
}

func TestASilentSessionTakesLittleOfTheCap(t *testing.T) {
	for _, backend := range allBackends {
		s := tell(t, withRelay(backend))
		alone := s.ends(s.submit("run: 999999 0, max_cost: 20"), job.ReasonMaxCost).Attempts[0].RunSeconds
		id, _ := s.entered("run: 999999 0, max_cost: 20")
		entered := s.ends(id, job.ReasonMaxCost).Attempts[0].RunSeconds
		s.expect(entered > 0.97*alone && entered < alone, "on %s it ran for %v s in place of %v s", backend, entered, alone)
	}
}

// The checker holds the bill to the cap.
func TestWithEbbDeadASessionSpendsOnlyWhatWasSetAside(t *testing.T) {
	for _, backend := range allBackends {
		s := tell(t, withRelay(backend))
		s.relayedPerTick = 100e6
		id, _ := s.entered("run: 999999 0, max_cost: 20")
		s.run(10 * time.Minute)
		s.down["store"] = true
		s.run(10 * time.Hour)
		s.down["store"] = false
		j := s.until(id, released)
		s.expect(j.Attempts[0].RelayUSD > 2 && s.cloud.bill[id] > 17, "on %s the bill is $%v, with %+v", backend, s.cloud.bill[id], j.Attempts[0])
	}
}

func TestNodesThatNeverHeardOfAnEarlierEndStillGetTheirGraceAndTheirLastSave(t *testing.T) {
	for _, backend := range allBackends {
		for _, failing := range [][]string{{"put blob"}, {"put blob", "get job"}} {
			for _, pastLimit := range []time.Duration{30 * time.Second, 150 * time.Second, 7 * time.Minute} {
				s := tell(t, withRelay(backend))
				s.relayedPerTick = 100e6
				id, _ := s.entered("run: 999999 0 0 120, max_cost: 40, grace: 1m")
				s.await("the session has spent much", func() bool { return s.cloud.bill[id] > 15 })
				told := s.until(id, hasLimit).Limit.At
				moved := s.until(id, func(j job.Job) bool { return hasLimit(j) && told.Sub(j.Limit.At) > 15*time.Minute }).Limit.At
				s.failing(failing...)
				s.run(moved.Sub(s.now) + pastLimit)
				s.failing()
				j := s.ends(id, job.ReasonMaxCost)
				s.expect(j.OutputsMissing == nil, "on %s, with %q failing until %v past its limit, it has lost %+v", backend, failing, pastLimit, j.OutputsMissing)
			}
		}
	}
}

func TestAJobWhoseFamilyHasNoMoreForItsSessionStopsWhenItSaid(t *testing.T) {
	s := tell(t, withRelay("batch"))
	s.relayedPerTick = 20e6
	first, _ := s.entered(driver + "max_cost: 2")
	s.ends(s.children(first, 1, "size: D2s_v3, run: 5 0")[0], "")
	var said time.Time
	s.until(first, func(j job.Job) bool {
		if hasLimit(j) {
			said = j.Limit.At
		}
		return final(j)
	})
	s.expect(s.now.Sub(said).Abs() < time.Minute, "it has stopped %v after its limit", s.now.Sub(said))
	j := s.ends(first, job.ReasonMaxCost)
	s.expect(j.OutputsMissing == nil, "it has lost %+v", j.OutputsMissing)
}

func TestAJobNearItsCapIsNotCutShortForASessionThatItCannotPayFor(t *testing.T) {
	s := tell(t, withRelay("batch"))
	id := s.submit("run: 999999 0, max_cost: 2")
	s.codeRuns(id)
	limit := s.until(id, func(j job.Job) bool { return j.Limit != nil }).Limit.At
	s.run(limit.Sub(s.now) - 2*time.Minute)
	session, err := s.enter(context.Background(), id)
	s.expect(err == nil, "it cannot be entered: %v", err)
	s.run(30 * time.Second)
	_, err = s.engine.Calls.Welcome(context.Background(), id, session, 0)
	s.says(fmt.Sprint(err), "max_cost ($2.00) leaves too little for Azure Relay", "ebb exec")
	s.expect(s.checks.view(id).Limit.At.Equal(limit), "its limit has moved")
}

func TestTheSweepRemovesOnlyEntitiesOfItsOwnThatNoAttemptHas(t *testing.T) {
	s := tell(t, withRelay("batch"))
	ended := s.ends(s.submit("run: 5 0"), "").ID
	live, _ := s.entered("run: 3000 0")
	s.await("the entity is made", func() bool { return len(s.relay.entities) == 1 })
	maps.Copy(s.relay.entities, map[string]compute.Stamp{
		"late":     {Mark: mark, Owner: ended},
		"theirs":   {Mark: "theirs", Owner: ended},
		"expired":  {Mark: mark, Owner: "0000000000000001", Expires: epoch},
		"restored": {Mark: mark, Owner: "0000000000000001", Expires: s.now.Add(time.Hour)},
	})
	s.sweep(false)
	left := slices.Sorted(maps.Keys(s.relay.entities))
	s.expect(slices.Equal(left, []string{"ebb-" + live + "-1-0", "restored", "theirs"}), "left: %v", left)
	delete(s.relay.entities, "theirs")
}

func TestAnEntityThatCannotBeDeletedHoldsUpNoRelease(t *testing.T) {
	s := tell(t, withRelay("batch"))
	id, _ := s.entered("run: 300 0")
	s.failing("delete entity")
	s.ends(id, "")
	s.expect(len(s.relay.entities) == 1, "it was deleted")
}

func TestClientsAreNotMadeToRepeatASessionThatAzureRefusesForGood(t *testing.T) {
	for cause, want := range map[error]int{
		&compute.Error{Code: "AuthorizationFailed"}: http.StatusConflict,
		&compute.Error{Kind: compute.Throttled}:     http.StatusBadGateway,
		errFault:                                    http.StatusBadGateway,
	} {
		s := tell(t, withRelay("batch"))
		id, _ := s.entered("run: 300 0")
		s.intercept = func(name string) error { return map[string]error{"sign": cause}[name] }
		var err error
		s.spawn(func(ctx context.Context) { _, err = s.enter(ctx, id) }, nil)
		s.await("it is refused", func() bool { return err != nil })
		refusal, _ := errors.AsType[*problem.Error](err)
		s.expect(refusal != nil && refusal.Status == want, "%v gives %+v", cause, refusal)
	}
}
