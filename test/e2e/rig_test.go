// Package e2e runs ebb as a user does: the CLI, the host, the handler and the
// Batch client, against the simulator with real processes.
package e2e

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/cli"
	"github.com/ebb/ebb/internal/local/stack"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
	"github.com/ebb/ebb/job"
)

const boot = 300 * time.Millisecond

// profiles defines the command `module`, which takes longer to start than the agent. Most nodes lack it, as a plain Ubuntu does.
const profiles = "/etc/profile.d"

type rig struct {
	t *testing.T
	stack.Endpoint
	*client.Client
	// share is where the simulator keeps the mount "data".
	share string
	// variables, if set, are all that the CLI gets.
	variables map[string]string
}

// options waits for the test's turn, and returns the usual settings of a stack.
func options(t *testing.T) stack.Options {
	agent, err := shortAgent()
	testkit.Check(t, err)
	takeTurn(t)
	return stack.Options{
		Dir: t.TempDir(), Sim: simkit.Conforming(t, azure.Options{Boot: boot, Hidden: []string{profiles}}),
		SweepEvery: time.Second, Simulate: true, Agents: agent,
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

func attach(t *testing.T, e stack.Endpoint, simDir string) *rig {
	return &rig{t: t, Endpoint: e, Client: &client.Client{URL: e.URL, Key: e.Key}, share: filepath.Join(simDir, "azure", "shares", "data")}
}

// dev starts a stack in this process, and has the test run beside others.
func dev(t *testing.T, config string) *rig {
	t.Parallel()
	o := options(t)
	o.Config = config
	return start(t, o)
}

// devWithModules is dev with nodes that have environment modules, as those of an HPC image do.
func devWithModules(t *testing.T, config string) *rig {
	if _, err := os.Stat(profiles + "/modules.sh"); err != nil {
		testkit.Missing(t, "environment modules are not installed; run scripts/setup.sh real")
	}
	t.Parallel()
	o := options(t)
	o.Config, o.Sim.Hidden = config, nil
	return start(t, o)
}

// start starts a stack in this process. Its test must end with the ledger empty.
func start(t *testing.T, o stack.Options) *rig {
	s, err := stack.Dev(t.Context(), o)
	testkit.Check(t, err)
	r := attach(t, s.Endpoint, o.Dir)
	t.Cleanup(func() {
		defer s.Close()
		if left := r.ledger().Resources; len(left) > 0 {
			t.Errorf("left in Azure: %v", left)
		}
	})
	return r
}

func needMPI(t *testing.T) {
	if _, err := exec.LookPath("mpicc"); err != nil {
		testkit.Missing(t, "Open MPI is not installed; run scripts/setup.sh mpi")
	}
}

var namespacesError = sync.OnceValue(func() error {
	return exec.Command("unshare", "--user", "--map-root-user", "--net", "--mount", "ip", "link", "set", "lo", "up").Run()
})

// needNamespaces is for a test that makes its own.
func needNamespaces(t *testing.T) {
	t.Helper()
	if err := namespacesError(); err != nil {
		testkit.Missing(t, "this computer gives no user namespaces: "+err.Error())
	}
}

// needIsolation skips the rest of a test, unless the nodes have names, mounts and a network of their own.
func (r *rig) needIsolation() {
	r.t.Helper()
	var info struct{ Isolated bool }
	if r.sim(http.MethodGet, "/sim/info", "", &info); !info.Isolated {
		testkit.Missing(r.t, "without user namespaces, simulated nodes have no names or mounts of their own")
	}
}

func example(name string) string { return filepath.Join(testkit.Root(), "examples", name, "job.yaml") }

// ebb runs the CLI with the given stdin, and checks its exit code.
func (r *rig) ebb(code int, stdin string, args ...string) (stdout, stderr string) {
	r.t.Helper()
	var out, errOut bytes.Buffer
	env := map[string]string{"EBB_URL": r.Endpoint.URL, "EBB_KEY": r.Endpoint.Key}
	if r.variables != nil {
		env = r.variables
	}
	got := cli.Main(r.t.Context(), args, func(name string) string { return env[name] }, strings.NewReader(stdin), &out, &errOut)
	if got != code {
		r.t.Errorf("ebb %s exited with %d, want %d\n%.20000s\n%s", strings.Join(args, " "), got, code, &out, &errOut)
	}
	return out.String(), errOut.String()
}

func (r *rig) submit(spec string) string {
	r.t.Helper()
	id, _ := r.ebb(0, spec, "submit", "-")
	return strings.TrimSpace(id)
}

// until waits for a condition. It fails as soon as the job is over without that, since nothing more can happen.
func (r *rig) until(id, what string, done func(job.Job) bool) (j job.Job) {
	r.t.Helper()
	testkit.Eventually(r.t, what, func() bool {
		r.t.Helper()
		var err error
		j, err = r.Job(r.t.Context(), id)
		testkit.Check(r.t, err)
		isDone := done(j)
		if !isDone && j.CostFinal {
			r.t.Fatalf("never happened: %s; the job is %s %q (%s), and its log is:\n%.20000s", what, j.State, j.Reason,
				j.Message, r.logs(id))
		}
		return isDone
	})
	return j
}

// ends waits until a job's bill is final, and checks its reason.
func (r *rig) ends(id string, reason job.Reason) job.Job {
	r.t.Helper()
	j := r.until(id, "the job ends", func(j job.Job) bool { return j.CostFinal })
	if j.Reason != reason {
		r.t.Fatalf("the job is %s %q (%s), want %q; its log:\n%s", j.State, j.Reason, j.Message, reason, r.logs(id))
	}
	return j
}

func (r *rig) logs(id string, flags ...string) string {
	r.t.Helper()
	text, _ := r.ebb(0, "", append([]string{"logs", id}, flags...)...)
	return text
}

// prints waits until a job's log has the text that many times.
func (r *rig) prints(id, text string, times int) {
	r.t.Helper()
	r.until(id, "the job prints "+text, func(job.Job) bool { return strings.Count(r.logs(id), text) >= times })
}

func (r *rig) shared(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.share, name)) // a missing file reads as empty
	return string(data)
}

// awaitsGo holds a job that mounts "data" until the test calls sayGo.
const awaitsGo = "until test -e $EBB_MOUNTS/data/go; do sleep 0.1; done"

func (r *rig) sayGo() {
	testkit.Check(r.t, os.MkdirAll(r.share, 0o777))
	write(r.t, r.share, "go", "")
}

type ledger struct {
	BillingNodes int     `json:"billing_nodes"`
	CostUSD      float64 `json:"cost_usd"`
	ExtrasUSD    float64 `json:"extras_usd"`
	TransfersUSD float64 `json:"transfers_usd"`
	RelayUSD     float64 `json:"relay_usd"`
	Resources    []resource
	// Refusals are by region, and then by "quota" or "capacity".
	Refusals map[string]map[string]int
}

type resource struct{ Kind, Name, Region string }

func (r *rig) ledger() (l ledger) {
	r.t.Helper()
	r.sim(http.MethodGet, "/sim/ledger", "", &l)
	return l
}

func (r *rig) fault(body string) {
	r.t.Helper()
	r.sim(http.MethodPost, "/sim/faults", body, &struct{}{})
}

func (r *rig) sim(method, path, body string, out any) {
	r.t.Helper()
	req, err := http.NewRequest(method, r.SimURL+path, strings.NewReader(body))
	testkit.Check(r.t, err)
	req.Header.Set("x-functions-key", r.Endpoint.Key)
	resp, err := http.DefaultClient.Do(req)
	testkit.Check(r.t, err)
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		r.t.Fatalf("%s %s: %s", method, path, resp.Status)
	} else if out != nil {
		testkit.Check(r.t, json.NewDecoder(resp.Body).Decode(out))
	}
}

func write(t *testing.T, dir, name, text string) {
	testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func (r *rig) submitFile(file string, flags ...string) string {
	r.t.Helper()
	id, _ := r.ebb(0, "", append([]string{"submit", file}, flags...)...)
	return strings.TrimSpace(id)
}

// output downloads one file with the CLI.
func (r *rig) output(id, name string) string {
	r.t.Helper()
	dir := r.t.TempDir()
	r.ebb(0, "", "get", id, name, "-o", dir)
	data, _ := os.ReadFile(filepath.Join(dir, name)) // a missing file reads as empty
	return string(data)
}

// running submits a job, and waits until it runs.
func (r *rig) running(spec string) string {
	r.t.Helper()
	id := r.submit(spec)
	r.until(id, "the job runs", func(j job.Job) bool { return j.State == job.Running })
	return id
}

// onEach runs a test once for each of the targets. It is for what depends on the back end.
func onEach(t *testing.T, targets []string, test func(*testing.T, string)) {
	t.Parallel()
	for _, target := range targets {
		t.Run(target, func(t *testing.T) { test(t, target) })
	}
}
