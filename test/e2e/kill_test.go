package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/local/child"
	"github.com/ebb/ebb/internal/local/stack"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/job"
)

// pair is `ebb dev` beside an `ebb sim` that outlives it, as real processes.
type pair struct {
	*rig
	binary, devDir, simDir string
	kill                   func()
}

func (p *pair) launch(command, dir string, flags ...string) (e stack.Endpoint, kill func()) {
	p.t.Helper()
	file := filepath.Join(dir, "endpoint.json")
	testkit.Check(p.t, os.RemoveAll(file))
	cmd := exec.Command(p.binary, append([]string{command, "--dir", dir, "--port", "0"}, flags...)...)
	cmd.Env, cmd.SysProcAttr = []string{"PATH=" + os.Getenv("PATH"), "EBB_KEY=key"}, child.Attributes()
	testkit.Check(p.t, cmd.Start())
	end := func(signal os.Signal) {
		if cmd.Process.Signal(signal) == nil {
			_ = cmd.Wait() // it reports the signal
		}
	}
	p.t.Cleanup(func() { end(os.Interrupt) })
	testkit.Eventually(p.t, "ebb "+command+" is ready", func() bool {
		data, err := os.ReadFile(file)
		return err == nil && json.Unmarshal(data, &e) == nil
	})
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		p.t.Errorf("endpoint.json: %v, %v", info, err)
	}
	return e, func() { end(os.Kill) }
}

var built = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", filepath.Join(testkit.Root(), "bin", "test", "ebb"), filepath.Join(testkit.Root(), "cmd", "ebb")).CombinedOutput()
})

func binary(t *testing.T) string {
	if out, err := built(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(testkit.Root(), "bin", "test", "ebb")
}

func newPair(t *testing.T) *pair {
	t.Parallel()
	p := &pair{rig: &rig{t: t}, binary: binary(t), devDir: t.TempDir(), simDir: t.TempDir()}
	p.Endpoint, _ = p.launch("sim", p.simDir, "--boot", boot.String())
	p.startDev()
	return p
}

func (p *pair) startDev() {
	var e stack.Endpoint
	e, p.kill = p.launch("dev", p.devDir, "--sim", p.SimURL, "--sweep-every", "1s")
	p.rig = attach(p.t, e, p.simDir)
}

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
			ids = append(ids, p.submit(fmt.Sprintf("{target: %s, nodes: %d, keep_warm: %ds, %s}", target, 1+round/4%2, warm, countsItsRuns)))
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
	capped := p.submit("{target: " + target + ", size: ND96isr_H100_v5, max_cost: 0.35, run: echo up; sleep 9999}")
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
		markers, _ := filepath.Glob(filepath.Join(p.simDir, "azure", "blobs", "*end"))
		return len(markers) > 0 || strings.Count(p.shared("starts"), "1") > 1
	})
	p.startDev()
	if j := p.ends(id, ""); p.shared("starts") != "1\n2\n" || j.Attempts[0].Reason != job.ReasonEvicted {
		t.Errorf("starts %q, attempts %+v", p.shared("starts"), j.Attempts)
	}
}

func TestAPoolWhoseRowsAreLostGoesAfterItsExpiry(t *testing.T) { onEach(t, backends, rowsAreLost) }

func rowsAreLost(t *testing.T, target string) {
	p := newPair(t)
	p.fault(`{"kind":"leave_parts"}`)
	p.prints(p.submit("{target: "+target+", max_wait: 6s, max_time: 5s, run: echo up; sleep 9999}"), "up", 1)
	p.kill()
	testkit.Check(t, os.Remove(filepath.Join(p.devDir, "state.db")))
	p.startDev()
	testkit.Eventually(t, "the sweep removes the orphans", func() bool { return len(p.ledger().Resources) == 0 })
}
