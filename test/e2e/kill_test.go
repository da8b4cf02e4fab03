package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/job"
)

func TestKillingEbbAgainAndAgainRunsEachCommandOnceAndLeaksNothing(t *testing.T) {
	onEach(t, backends, killAgainAndAgain)
}

func killAgainAndAgain(t *testing.T, target string) {
	p, random := newPair(t), rand.New(rand.NewPCG(1, 2))
	var ids []string
	rounds := 20
	if target == "batch" {
		rounds = 40
	}
	for round := range rounds {
		if warm := round % 3 * 3; round%4 == 0 {
			if target == "aks" || target == "azureml" {
				warm = 0
			}
			ids = append(ids, p.submit(fmt.Sprintf("{target: %s, nodes: %d, keep_warm: %ds, %s}", target, 1+round/4%2, warm,
				countsItsRuns)))
		}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond) // picks the moment of the kill
		p.kill()
		p.startDev()
	}
	for _, id := range ids {
		if p.ends(id, ""); p.shared(id) != "ran\n" {
			t.Errorf("job %s left %q", id, p.shared(id))
		}
	}
	if l := p.ledger(); len(l.Resources) > 0 {
		t.Errorf("the ledger: %+v", l)
	}
}

func TestNodesGoWhileEbbIsDead(t *testing.T) { onEach(t, backends, nodesGoWhileEbbIsDead) }

func nodesGoWhileEbbIsDead(t *testing.T, target string) {
	p := newPair(t)
	timed := p.submit("{target: " + target + ", max_time: 6s, run: echo up; sleep 9999}")
	capped := p.submit("{target: " + target + ", size: ND96isr_H100_v5, max_cost: 0.35, outputs: [], run: echo up; sleep 9999}")
	p.prints(timed, "up", 1)
	p.prints(capped, "up", 1)
	p.kill()
	testkit.Eventually(t, "the backstops remove the nodes", func() bool { return p.ledger().BillingNodes == 0 })
	if l := p.ledger(); l.CostUSD > 0.35 {
		t.Errorf("the ledger: %+v", l)
	}
	p.startDev()
	p.ends(timed, job.ReasonMaxTime)
	p.ends(capped, job.ReasonMaxCost)
	if l := p.ledger(); len(l.Resources) > 0 {
		t.Errorf("the ledger: %+v", l)
	}
}

func TestAQueuedJobThatHoldsSomeNodesKeepsItsCapWhileEbbIsDead(t *testing.T) {
	p := newPair(t)
	p.fault(`{"kind":"short_of_nodes"}`)
	id := p.submit("{target: azureml, size: ND96isr_H100_v5, nodes: 2, max_cost: 0.7, run: echo up}")
	testkit.Eventually(t, "a node bills", func() bool { return p.ledger().BillingNodes > 0 })
	p.kill()
	testkit.Eventually(t, "the Logic App deletes the compute", func() bool { return p.ledger().BillingNodes == 0 })
	if l := p.ledger(); l.CostUSD > 0.7 {
		t.Errorf("the ledger: %+v", l)
	}
	p.startDev()
	p.ends(id, job.ReasonMaxCost)
}

// With ebb dead, nothing stops Batch from running an evicted task again.
func TestATaskThatAzureRerunsStartsNoUserCodeTwice(t *testing.T) {
	p := newPair(t)
	id := p.submit(`{spot: only, mounts: [data], run: "echo $EBB_ATTEMPT >> $EBB_MOUNTS/data/starts; echo counted; ((EBB_ATTEMPT > 1)) || sleep 9999"}`)
	p.prints(id, "counted", 1)
	p.kill()
	p.fault(`{"kind":"evict","count":1}`)
	testkit.Eventually(t, "the task runs again", func() bool {
		refused := exec.Command("grep", "-rqF", "--include=stderr.txt", node.StartedTwice,
			filepath.Join(p.simDir, "azure", "pools")).Run() == nil
		return refused || strings.Count(p.shared("starts"), "1") > 1
	})
	p.startDev()
	if j := p.ends(id, ""); p.shared("starts") != "1\n2\n" || j.Attempts[0].Reason != job.ReasonEvicted {
		t.Errorf("starts %q, attempts %+v", p.shared("starts"), j.Attempts)
	}
}

// Some of the pools take a minute to expire, so they do that while the test waits to go on.
func TestAPoolWhoseRowsAreLostGoesAfterItsExpiry(t *testing.T) {
	pairs := map[string]*pair{}
	for _, target := range backends {
		p := startPair(t)
		p.fault(`{"kind":"leave_parts"}`)
		p.prints(p.submit("{target: "+target+", max_wait: 6s, max_time: 5s, outputs: [], run: echo up; sleep 9999}"), "up", 1)
		p.kill()
		testkit.Check(t, os.Remove(filepath.Join(p.devDir, "state.db")))
		testkit.Check(t, os.Remove(filepath.Join(p.devDir, "queue.db")))
		p.startDev()
		pairs[target] = p
	}
	t.Parallel()
	for target, p := range pairs {
		testkit.Eventually(t, "the sweep removes the orphans on "+target, func() bool { return len(p.ledger().Resources) == 0 })
	}
}
