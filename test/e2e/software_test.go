package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/job"
)

// registry has beta in an index and solver in a channel, which nodes can read. env is a spec's, and leads there.
func (r *rig) registry() (_ *testkit.Registry, env string) {
	r.needIsolation()
	// Nodes have a /tmp of their own, and see the checkout.
	testkit.Check(r.t, os.MkdirAll(filepath.Join(testkit.Root(), "bin"), 0o755))
	dir, err := os.MkdirTemp(filepath.Join(testkit.Root(), "bin"), "registry")
	testkit.Check(r.t, err)
	testkit.Check(r.t, os.Chmod(dir, 0o755))
	registry := testkit.NewRegistry(r.t, dir)
	r.t.Cleanup(registry.Remove)
	registry.AddWheel("beta", "1.0", "")
	registry.AddConda("solver", "1.0")
	variables, _ := json.Marshal(registry.Variables())
	return registry, string(variables)
}

func envFlags(registry *testkit.Registry) (flags []string) {
	for name, value := range registry.Variables() {
		flags = append(flags, "--env", name+"="+value)
	}
	return flags
}

// logsOfAll joins those of a job's nodes, once it has ended well.
func (r *rig) logsOfAll(id string, nodes int) (all string) {
	r.t.Helper()
	r.ends(id, "")
	for rank := range nodes {
		all += r.logs(id, "--node", fmt.Sprint(rank))
	}
	return all
}

func TestASecondJobStartsWithTheIndexAndTheChannelOutOfReach(t *testing.T) {
	onEach(t, []string{"batch", "vm", "aks", "azureml"}, func(t *testing.T, target string) {
		r, dir := dev(t, "environments: {solver/1.0: {conda: [solver]}}"), t.TempDir()
		registry, env := r.registry()
		image := map[string]string{"vm": "lab/nonroot"}[target]
		write(t, dir, "requirements.txt", "beta")
		write(t, dir, "job.yaml", fmt.Sprintf(`{target: %s, image: %q, workdir: ., environment: requirements.txt, env: %s, setup_cache: [],
			setup: 'module load solver; echo compiling; echo "#!$(command -v python)" >tool; echo "import beta; beta.main()" >>tool; chmod +x tool',
			run: './tool; solver'}`, target, image, env))
		spec := filepath.Join(dir, "job.yaml")
		plan, _ := r.ebb(0, "", "plan", spec)
		testkit.Says(t, plan, "no build of it is stored")
		first := r.submitFile(spec)
		testkit.Says(t, r.logsOfAll(first, 1), "compiling\n", "beta 1.0\nsolver 1.0\n", "setup: stored")

		registry.Remove()
		plan, _ = r.ebb(0, "", "plan", spec)
		log := r.logsOfAll(r.submitFile(spec), 1)
		if strings.Count(log, "from the cache, as job "+first) != 3 || strings.Count(plan, first) != 3 || strings.Contains(log, "compiling") {
			t.Errorf("the plan:\n%s\nthe second job's log:\n%s", plan, log)
		}
		testkit.Says(t, log, "beta 1.0\nsolver 1.0\n")
	})
}

func TestEightNodesBuildOnce(t *testing.T) {
	r := devWithModules(t, "environments: {py: {pip: [beta]}, solver: {conda: [solver]}}")
	_, env := r.registry()
	// Only the last node asks for the module, and by a name that the script does not show.
	id := r.submit(`{nodes: 8, size: D2s_v3, launcher: each, environment: py, env: ` + env + `, setup_cache: [], setup: 'echo compiling; beta >made',
		run: 'cat made; name=solver; test $EBB_NODE_RANK != 7 || { module load $name; ${EBB_MPIRUN%/*}/ebb-rsh $EBB_HEAD solver; }'}`)
	log := r.logsOfAll(id, 8)
	for text, want := range map[string]int{"compiling": 1, "not from the cache": 3, ": from the cache": 3 * 7, "\nbeta 1.0": 8, "\nsolver 1.0": 1} {
		if got := strings.Count(log, text); got != want {
			t.Errorf("the logs say %q %d times, want %d:\n%s", text, got, want, log)
		}
	}
}

func TestEveryCopyThatALauncherStartsHasTheEnvironment(t *testing.T) {
	r := dev(t, "environments: {solver: {conda: [solver]}}")
	_, env := r.registry()
	var ids []string
	for _, launcher := range []string{"mpi", "torch"} {
		ids = append(ids, r.submit(`{nodes: 2, ppn: 1, launcher: `+launcher+`, environment: solver, env: `+env+`, run: 'solver; test -d "$SOLVER_HOME"'}`))
	}
	for _, id := range ids {
		if log := r.logsOfAll(id, 2); strings.Count(log, "\nsolver 1.0") != 2 {
			t.Errorf("the logs:\n%s", log)
		}
	}
}

func TestABuildServesItsOwnProjectAlone(t *testing.T) {
	r := sharedLab(t)
	r.needIsolation()
	run := func(user, project string, flags ...string) string {
		spec := `{project: "` + project + `", max_time: 5m, setup: 'echo made by ` + "$(date +%N)" + ` >file', setup_cache: [], run: cat file}`
		log, _ := r.as(user).ebb(0, spec, append([]string{"run", "-"}, flags...)...)
		return log
	}
	testkit.Says(t, run("cfd-1", "cfd"), "setup: stored")
	testkit.Says(t, run("ml-1", "ml"), "no build of it is stored")
	testkit.Says(t, run("admin", ""), "no build of it is stored")
	testkit.Says(t, run("cfd-2", "cfd"), "setup: from the cache")
	testkit.Says(t, run("cfd-2", "cfd", "--rebuild"), "asks for a rebuild", "setup: stored")
	testkit.Eventually(t, "the nodes are gone", func() bool { return len(r.ledger().Resources) == 0 })
}

func TestAScriptRunsWithItsRequirementsAndARetryKeepsTheirVersions(t *testing.T) {
	r, dir := dev(t, ""), t.TempDir()
	registry, _ := r.registry()
	write(t, dir, "requirements.txt", "beta")
	write(t, dir, "train.py", "import beta, sys, time\nprint('with', beta.VERSION, sys.argv[1:])\n"+
		"import os\nwhile not os.path.exists(os.environ['EBB_MOUNTS'] + '/data/go'): time.sleep(0.1)")
	command := []string{"sh", "-c", `"$@" 2>/dev/null`, "sh", binary(t), "submit", "--set", "mounts=[data]"}
	command = append(command, envFlags(registry)...)
	server := []string{"EBB_URL=" + r.Endpoint.URL, "EBB_KEY=" + r.Endpoint.Key}
	first := strings.TrimSpace(shell(t, dir, server, append(command, "train.py", "--lr", "3")...))
	r.prints(first, "with 1.0 ['--lr', '3']", 1)
	byHand, _ := r.ebb(0, "", "exec", first, "--", "bash", "-c", "module load nonesuch 2>/dev/null; beta")
	testkit.Says(t, byHand, "beta 1.0")
	r.sayGo()
	r.ends(first, "")

	registry.AddWheel("beta", "2.0", "")
	retry := func(flags ...string) string {
		id, _ := r.ebb(0, "", append([]string{"retry", first}, flags...)...)
		return r.logsOfAll(strings.TrimSpace(id), 1)
	}
	testkit.Says(t, retry("--rebuild"), "with 2.0")
	testkit.Says(t, retry(), "with 1.0")
}

func TestASitesScriptRunsInTheLabsEnvironmentsOrIsRefused(t *testing.T) {
	const script = "#!/bin/bash\n#SBATCH --time=5\n#SBATCH -N2\nmodule load sitepython/3.11\nconda activate analysis\nsrun solver\npython3 -c 'import beta; beta.main()'\n"
	r, dir := devWithModules(t, "environments: {sitepython/3.11: {pip: [beta]}, analysis: {conda: [solver]}}"), t.TempDir()
	registry, _ := r.registry()
	write(t, dir, "job.sbatch", script)
	testkit.Says(t, r.logsOfAll(r.submitFile(filepath.Join(dir, "job.sbatch"), envFlags(registry)...), 1), "solver 1.0\nsolver 1.0\nbeta 1.0\n")
	targets, _ := r.ebb(0, "", "targets")
	testkit.Says(t, targets, "analysis", "sitepython/3.11")

	write(t, dir, "job.sbatch", strings.Replace(script, "sitepython/3.11", "gromacs", 1))
	r.refused("nothing provides gromacs (line 4)", "", "submit", filepath.Join(dir, "job.sbatch"))
	j := r.ends(r.submit(`{run: "name=gromacs\nmodule load $name\necho goes on"}`), job.ReasonSetupFailed)
	testkit.Says(t, j.Message, "line 2 of run: nothing provides gromacs")
}
