package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/agent/hardware"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/job"
)

func TestMPISpansNodesOnEveryBackEnd(t *testing.T) {
	needMPI(t)
	onEach(t, backends, func(t *testing.T, target string) {
		r := dev(t, "")
		var logs []string
		onTarget := []string{"--set", "target=" + target}
		fromScript := []string{"--set", "target=" + target, "--set", "launcher=", "--set", "image=mpi:nonroot", "--set",
			"run=$EBB_MPIRUN ./allreduce"}
		for _, id := range []string{r.submitFile(example("allreduce"), onTarget...), r.submitFile(example("allreduce"), fromScript...)} {
			log := r.logs(r.ends(id, "").ID)
			testkit.Says(t, log, "sum of 1..4 = 10")
			logs = append(logs, log)
		}
		r.needIsolation()
		for _, log := range logs {
			hosts := map[string]int{}
			for line := range strings.Lines(log) {
				if _, host, found := strings.Cut(line, " of 4 on "); found {
					hosts[host]++
				}
			}
			if len(hosts) != 2 {
				t.Errorf("the ranks ran on %v", hosts)
			}
		}
	})
}

func TestMPIRunsOnOneNode(t *testing.T) {
	needMPI(t)
	out, _ := dev(t, "").ebb(0, "", "run", example("allreduce"), "--set", "target=aks", "--set", "nodes=1")
	testkit.Says(t, out, "sum of 1..2 = 3")
}

// library is an MPI library, and how a script chooses it.
type library struct {
	name, folder, field string
	nodes               int
}

var libraries = []library{
	{name: "Open MPI 4", nodes: 2},
	// Its daemons refuse to listen on loopback, which is all that simulated nodes have. A test of the agent has it span nodes.
	{name: "Open MPI 5", folder: "openmpi5", nodes: 1},
	{name: "MPICH", folder: "mpich", field: "intel", nodes: 2},
	{name: "Intel MPI", folder: "intelmpi", field: "intel", nodes: 2},
}

func onEachLibrary(t *testing.T, test func(*rig, library)) {
	needMPI(t)
	t.Parallel()
	for _, l := range libraries {
		t.Run(l.name, func(t *testing.T) { test(devWithModules(t, ""), l) })
	}
}

// submit runs a script that chooses the library first, as one that loads a module would.
func (l library) submit(r *rig, spec job.Spec) string {
	compile := "mpicc $program.c -o $program"
	if l.folder != "" {
		tools := filepath.Join(testkit.Root(), ".tools")
		if _, err := os.Stat(filepath.Join(tools, l.folder)); err != nil {
			testkit.Missing(r.t, l.name+" is not installed; run scripts/setup.sh real")
		}
		spec.Run = fmt.Sprintf("export PATH=%[1]s/bin:$PATH I_MPI_ROOT=%[1]s LD_LIBRARY_PATH=%[1]s/lib FI_PROVIDER_PATH=%[1]s/lib UCX_TLS=tcp,self\n%s", filepath.Join(tools, l.folder), spec.Run)
		// Intel MPI has MPICH's ABI.
		headers := filepath.Join(tools, strings.Replace(l.folder, "intelmpi", "mpich", 1))
		compile = fmt.Sprintf("cc $program.c -o $program -I%s/include -L%[1]s/lib -lmpi -Wl,--allow-shlib-undefined", headers)
	}
	spec.Nodes, spec.MPI, spec.Workdir = l.nodes, l.field, filepath.Join("testdata", "mpi")
	spec.Setup = "echo $EBB_NODE_RANK >made-by-setup"
	for _, program := range []string{"saver", "world"} {
		if strings.Contains(spec.Run, "./"+program) {
			spec.Setup += "; " + strings.ReplaceAll(compile, "$program", program)
		}
	}
	text, err := json.Marshal(spec)
	testkit.Check(r.t, err)
	return r.submit(string(text))
}

// linesOf returns the rest of each line that starts so, in sorted order.
func linesOf(log, start string) (lines []string) {
	for line := range strings.Lines(log) {
		if rest, found := strings.CutPrefix(strings.TrimSpace(line), start); found {
			lines = append(lines, rest)
		}
	}
	slices.Sort(lines)
	return lines
}

func TestRanksGetTheScriptsVariablesAndTheUsersOptions(t *testing.T) {
	onEachLibrary(t, func(r *rig, l library) {
		id := l.submit(r, job.Spec{PPN: 2, Env: map[string]string{"GONE": "here"}, Run: `
			export SEED='7 $x'; unset GONE; ulimit -s 12345
			$EBB_MPIRUN ./show all
			SEED=2 $EBB_MPIRUN -np 2 show two
			$EBB_MPIRUN -n 1 ./show first : -n 1 ./show second
			echo input | $EBB_MPIRUN -np 1 sed 's/^/read /'
			(( EBB_NODES == 1 )) || $EBB_MPIRUN --hostfile $EBB_HOSTFILE -np 1 ./show found
			(mkdir own; cd own; $EBB_MPIRUN -np $EBB_NODES bash -c 'echo started in ${PWD##*/} $(basename $(pwd -P))')
			$EBB_MPIRUN -np 1 ./missing || echo missing fails
			$EBB_MPIRUN -np 1 bash -c 'kill -SEGV $$' || echo crash fails
			$EBB_MPIRUN -np 1 bash -c 'exit 7'`})
		j := r.ends(id, job.ReasonExitCode)
		log, last := r.logs(id), l.nodes-1
		on := func(node int, seed string) string {
			return fmt.Sprintf("%d disk=%[1]d seed=%s gone=unset stack=12345 module=function", node, seed)
		}
		for label, want := range map[string][]string{
			"all":    []string{on(0, "7 $x"), on(0, "7 $x"), on(1, "7 $x"), on(1, "7 $x")}[:2*l.nodes],
			"two":    {on(0, "2"), on(last, "2")},
			"found":  []string{on(0, "7 $x")}[:last],
			"first":  {on(0, "7 $x")},
			"second": {on(last, "7 $x")},
		} {
			if got := linesOf(log, label+" node="); !slices.Equal(got, want) {
				r.t.Errorf("%s: got %q, want %q", label, got, want)
			}
		}
		testkit.Says(r.t, log, "read input", "rank 0 on node 0 cannot start", "missing fails",
			"rank 0 on node 0 exited with code 139 (killed by SIGSEGV", "crash fails")
		if got := linesOf(log, "started in "); !slices.Equal(got, slices.Repeat([]string{"own own"}, l.nodes)) {
			r.t.Errorf("the ranks started in %q", got)
		}
		if *j.ExitCode != 7 {
			r.t.Errorf("the exit code is %d", *j.ExitCode)
		}
	})
}

// asKernelLists gives CPUs as /proc does, as in 0-3,8.
func asKernelLists(cpus []int) string {
	var runs []string
	slices.Sort(cpus)
	for len(cpus) > 0 {
		length := 1
		for length < len(cpus) && cpus[length] == cpus[0]+length {
			length++
		}
		run := fmt.Sprint(cpus[0])
		if length > 1 {
			run += fmt.Sprint("-", cpus[length-1])
		}
		runs, cpus = append(runs, run), cpus[length:]
	}
	return strings.Join(runs, ",")
}

func TestRanksShareOutTheNodeUnlessTheUserSaysOtherwise(t *testing.T) {
	cores := hardware.ReadCores(os.DirFS("/sys"), hardware.AllowedCPUs())
	if len(cores) < 2 {
		testkit.Missing(t, "this computer has only one core")
	}
	given := func(rank int, cpus []int, threads int) string {
		return fmt.Sprintf("%d cpus=%s threads=%d", rank, asKernelLists(cpus), threads)
	}
	onEachLibrary(t, func(r *rig, l library) {
		unbound := map[string]string{"intelmpi": "I_MPI_PIN=off $EBB_MPIRUN"}[l.folder]
		if unbound == "" {
			unbound = "$EBB_MPIRUN --bind-to none"
		}
		id := l.submit(r, job.Spec{PPN: 2,
			Run: "$EBB_MPIRUN -np $EBB_NODES ./show lone; $EBB_MPIRUN ./show pair; OMP_NUM_THREADS=5 " + unbound + " ./show own"})
		log := r.logs(r.ends(id, "").ID)
		half := len(cores) / 2
		testkit.Says(r.t, log,
			"lone rank="+given(0, cores.CPUs(), len(cores)), "lone rank="+given(l.nodes-1, cores.CPUs(), len(cores)),
			"pair rank="+given(0, cores[:half].CPUs(), half), "pair rank="+given(2*l.nodes-1, cores[half:].CPUs(), half),
			"own rank="+given(0, cores.CPUs(), 5), "own rank="+given(2*l.nodes-1, cores.CPUs(), 5))
	})
}

func TestRanksInsideAScriptGetTheWholeGrace(t *testing.T) {
	onEachLibrary(t, func(r *rig, l library) {
		// The stop ends tee too, and with it the reader of the ranks' output.
		id := l.submit(r, job.Spec{PPN: 2, Grace: job.Duration(10 * time.Minute), Outputs: []string{"saved"},
			Run: "$EBB_MPIRUN ./saver 2>&1 | tee log"})
		r.prints(id, "is ready", 2*l.nodes)
		r.ebb(0, "", "cancel", id)
		// The job ends when the ranks have, long before its grace.
		if r.ends(id, job.ReasonCanceled); r.output(id, "saved") != fmt.Sprint(2*l.nodes, " ranks\n") {
			r.t.Errorf("the log:\n%s", r.logs(id))
		}
	})
}

func TestAScriptCanSignalItsRanksAndGoOn(t *testing.T) {
	needMPI(t)
	r := dev(t, "")
	id := libraries[0].submit(r, job.Spec{PPN: 1, Grace: job.Duration(time.Minute), Run: `
		await() { until [[ $(grep -c "$1" log) == 2 ]]; do sleep 0.05; done; }
		$EBB_MPIRUN bash -c 'trap "echo noted" USR1; trap "sleep 2; echo saved; exit" TERM; echo ready; while :; do sleep 0.1; done' >log 2>&1 &
		await ready; kill -USR1 $!; await noted; kill $!; wait $! ||
		echo "code $?, $(grep -c noted log) noted, $(grep -c saved log) saved"
		mkdir bin; cp show bin/hidden; $EBB_MPIRUN -np 1 --path bin hidden found
		mpirun --hostfile $EBB_HOSTFILE ./show plain`})
	testkit.Says(t, r.logs(r.ends(id, "").ID), "code 143, 2 noted, 2 saved", "found node=0", "plain node=0 disk=0", "plain node=1 disk=1")
}

func TestASignalReachesTheRanksWithEveryLibrary(t *testing.T) {
	onEachLibrary(t, func(r *rig, l library) {
		id := l.submit(r, job.Spec{PPN: 1, Run: `
			$EBB_MPIRUN bash -c 'trap "echo noted; exit" USR1; echo ready; while :; do sleep 0.1; done' >log 2>&1 &
			until [[ $(grep -c ready log) == $EBB_NODES ]]; do sleep 0.05; done
			kill -USR1 $!; wait $!; echo "$(grep -c noted log) noted"`})
		testkit.Says(r.t, r.logs(r.ends(id, "").ID), fmt.Sprint(l.nodes, " noted"))
	})
}

func TestARankThatCrashesEarlyEndsMPICHsOthers(t *testing.T) {
	needMPI(t)
	r := dev(t, "")
	id := libraries[2].submit(r, job.Spec{PPN: 1, Run: `$EBB_MPIRUN bash -c '[[ $PMI_RANK == 0 ]] || kill -SEGV $$; sleep 3600'`})
	testkit.Says(t, r.logs(r.ends(id, job.ReasonExitCode).ID), "rank 1 on node 1 exited with code 139")
}

// MPICH ends only the ranks of daemons that have connected by then. Here, the second node's
// daemon starts only once MPICH has dealt with the crash.
func TestACrashAlsoEndsMPICHsRanksOnANodeThatIsLate(t *testing.T) {
	needMPI(t)
	r := dev(t, "")
	id := libraries[2].submit(r, job.Spec{PPN: 1, Run: `
		cat >late <<-END
			#!/bin/bash
			[[ "\$*" == *"--proxy-id 1"* ]] && until grep -q 'BAD TERMINATION' log; do sleep 0.05; done
			exec $HYDRA_LAUNCHER_EXEC "\$@"
		END
		chmod +x late
		crash() { HYDRA_LAUNCHER_EXEC=$PWD/late $EBB_MPIRUN "$@" >log 2>&1 || echo "code $?"; cat log; }
		crash bash -c '[[ $PMI_RANK == 1 ]] || kill -SEGV $$; sleep 3600'
		$EBB_MPIRUN -disable-auto-cleanup bash -c '[[ $PMI_RANK == 1 ]] || kill -SEGV $$; echo "rank 1 goes on"' || true`})
	testkit.Says(t, r.logs(r.ends(id, "").ID), "code 139", "rank 0 on node 0 exited with code 139",
		"rank 1 on node 1 does not start, because another rank has crashed", "rank 1 goes on")
}

// Open MPI 4 would remove the folder whenever it is empty, even while another launch is starting in it.
func TestOpenMPIsSessionFolderOutlastsALaunchOnEveryNode(t *testing.T) {
	needMPI(t)
	r := dev(t, "")
	id := libraries[0].submit(r, job.Spec{PPN: 1, Run: `
		$EBB_MPIRUN sh -c 'touch "${OMPI_MCA_orte_top_session_dir:?}"/ebb-keep/mark'
		mpirun --hostfile $EBB_HOSTFILE sh -c 'ls "${OMPI_MCA_orte_top_session_dir:?}"/ebb-keep/mark && echo "kept on $OMPI_COMM_WORLD_RANK"'`})
	testkit.Says(t, r.logs(r.ends(id, "").ID), "kept on 0", "kept on 1")
}

func TestEachIndexOfAnArrayHasRanksAndGraceOfItsOwn(t *testing.T) {
	needMPI(t)
	r := dev(t, "")
	id := r.submit(`{array: 0-1, nodes: 2, ppn: 2, launcher: mpi, grace: 1m,
		run: "trap 'sleep 2; echo saved $EBB_ARRAY_INDEX of $OMPI_COMM_WORLD_SIZE; exit' TERM; echo ready; sleep 600 & wait"}`)
	for _, index := range []string{"0", "1"} {
		r.until(id, "the ranks are ready", func(job.Job) bool { return strings.Count(r.logs(id, "--index", index), "ready") == 2 })
	}
	r.ebb(0, "", "cancel", id)
	testkit.Says(t, r.logs(r.ends(id, job.ReasonCanceled).ID, "--index", "1"), "saved 1 of 2\nsaved 1 of 2\n")
}

func TestAnImportedScriptHandsItsExportsToEveryTask(t *testing.T) {
	needMPI(t)
	r, dir := dev(t, ""), t.TempDir()
	write(t, dir, "job.sbatch", "#!/bin/bash\n#SBATCH -N 2\n#SBATCH --ntasks-per-node=1\nexport TRIAL_SEED=7\nsrun printenv TRIAL_SEED\n")
	spec, _ := r.ebb(0, "", "import", filepath.Join(dir, "job.sbatch"))
	write(t, dir, "job.yaml", spec)
	if out, _ := r.ebb(0, "", "run", filepath.Join(dir, "job.yaml")); out != "7\n7\n" {
		t.Errorf("got %q", out)
	}
}

func TestModuleWorksInSetupAndRun(t *testing.T) {
	r := devWithModules(t, "")
	const scripts = `setup: 'printf "#%%Module\nsetenv SOLVER 2\n" >solver; module load ./solver; echo setup $SOLVER',
		run: 'module load ./solver; echo run $SOLVER; sh -c "bash -c \"module unload ./solver; echo then \\\${SOLVER-none}\""'}`
	for _, id := range []string{r.submit("{" + scripts), r.submit("{image: with-modules, " + scripts), r.submit("{target: aks, " + scripts)} {
		testkit.Says(t, r.logs(r.ends(id, "").ID), "setup 2\nrun 2\nthen none\n")
	}
}
