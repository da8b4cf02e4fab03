package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/job"
)

func (r *rig) retry(args ...string) []string {
	r.t.Helper()
	ids, _ := r.ebb(0, "", append([]string{"retry"}, args...)...)
	return strings.Fields(ids)
}

func TestASweepWithTwoFailuresIsRecoveredWithOneCommand(t *testing.T) {
	r := dev(t, "")
	sweep := r.submit(`{array: 0-39, nodes: 2, ppn: 4, outputs: [row, junk], env: {BAD: " 7 31 "}, run: '
		case "$BAD" in *" $EBB_ARRAY_INDEX "*) touch junk; exit 1;; esac; echo row $EBB_ARRAY_INDEX | tee row'}`)
	gather := r.submit(`{after: [` + sweep + `], inputs: {in: "job:` + sweep +
		`/"}, outputs: [all], run: 'cat in/*/row >all; ls in/*/junk >>all || true'}`)
	report := r.submit(`{after: [` + gather + `], inputs: {all: "job:` + gather + `/all"}, run: wc -l <all}`)
	tidy := r.submit(`{after_any: [` + sweep + `], run: 'true'}`)
	r.ends(sweep, job.ReasonExitCode)
	r.ends(report, job.ReasonDependencyFailed)
	r.ends(tidy, "")

	// The first try mends only one of the two, so the last job has results of three.
	half := r.retry(sweep, "--failed", "--dependents", "--env", "BAD= 31 ")
	r.ends(half[0], job.ReasonExitCode)
	r.ends(half[2], job.ReasonDependencyFailed)
	ids := r.retry(half[0], "--failed", "--dependents", "--env", "BAD=")
	if len(ids) != 3 {
		t.Fatalf("got %v", ids)
	}
	if log := r.logs(r.ends(ids[2], "").ID); log != "40\n" {
		t.Errorf("the gather step found %q:\n%s", log, r.output(ids[1], "all"))
	}
	whole := r.ends(ids[0], "")
	all := r.logs(whole.ID, "--node", "all")
	if *whole.Array != (job.ArrayCounts{Total: 40, Succeeded: 40}) || strings.Count(all, "] row ") != 40 || whole.Spec.Nodes != 1 {
		t.Errorf("got %+v with the logs\n%s", whole.Array, all)
	}
	testkit.Says(t, r.logs(whole.ID, "--index", "3")+r.logs(whole.ID, "--index", "7")+r.output(whole.ID, "4/row"), "row 3\n",
		"row 7\n", "row 4\n")
	_, said := r.ebb(1, "", "retry", whole.ID, "--failed")
	testkit.Says(t, said, "every index of job")
}

func TestARetryWorksInTheSameSharedDirectory(t *testing.T) {
	r, dir := dev(t, ""), t.TempDir()
	write(t, dir, "script", "echo first >>steps; echo edited by the job >settings; exit 1")
	write(t, dir, "settings", "as sent\n")
	first := r.submit(`{shared: data, workdir: ` + dir + `, run: sh script}`)
	r.ends(first, job.ReasonExitCode)
	second := r.retry(first, "--resume", "--", "cat steps settings; "+awaitsGo)[0]
	_, said := r.ebb(1, "", "retry", first, "--resume")
	testkit.Says(t, said, second+" is already at work")
	r.sayGo()
	status, _ := r.ebb(0, "", "status", r.ends(second, "").ID)
	testkit.Says(t, status+r.logs(second), "$EBB_MOUNTS/data/ebb/"+first, "first\nedited by the job\n")

	write(t, dir, "script", "cat steps; echo mended")
	third := r.retry(first, "--resume", "--workdir", dir)[0]
	testkit.Says(t, r.logs(r.ends(third, "").ID), "first\nmended\n")
}

func TestAResumeStartsFromTheCheckpointAndTheOutputs(t *testing.T) {
	r := dev(t, "")
	first := r.submit(`{target: aks, nodes: 2, launcher: each, checkpoint: [state*], outputs: [log, state*], max_time: 12s, mounts: [data],
		run: 'echo log $EBB_NODE_RANK >log; echo whole $EBB_NODE_RANK >state; sleep 9999'}`)
	r.ends(first, job.ReasonMaxTime)
	_, next := r.ebb(0, "", "status", first)
	testkit.Says(t, next, "`ebb retry "+first+" --resume --max-time")
	// This one saves nothing, and so passes on what it was given.
	second := r.retry(first, "--resume", "--set", "inputs.in=https://files.invalid/missing")[0]
	r.ends(second, job.ReasonSetupFailed)
	third := r.retry(second, "--resume", "--max-time", "1h", "--set", "inputs=", "--", "cat log state")[0]
	testkit.Says(t, r.logs(r.ends(third, "").ID, "--node", "all"), "[node 0] log 0\n[node 0] whole 0\n",
		"[node 1] log 1\n[node 1] whole 1\n")
}

func TestAResumeTakesNoHalfWrittenOutputAndSaysWhenThereIsNothing(t *testing.T) {
	r := dev(t, "")
	torn := r.submit(`{checkpoint: [ckpt], outputs: [ckpt], run: 'mkdir ckpt; printf hal >ckpt/1; kill -SEGV $$'}`)
	r.ends(torn, job.ReasonExitCode)
	_, said := r.ebb(1, "", "retry", torn, "--resume")
	testkit.Says(t, said+r.output(torn, "ckpt/1"), "has left nothing to resume from", "hal")
	early := r.submit("{checkpoint: [ckpt], run: exit 1}")
	r.ends(early, job.ReasonExitCode)
	r.refused("has left nothing to resume from", "", "retry", early, "--resume")
}

func TestLAMMPSStoppedByItsCapAndResumedAgreesWithAPlainRun(t *testing.T) {
	needLAMMPS(t)
	r := dev(t, "")
	// The cap pays for about 25 s, and the first job takes its time between two stretches. A second rank would spin all that time.
	first, _ := r.ebb(0, "", "submit", filepath.Join(filepath.Dir(example("lammps")), "resumable.yaml"), "--max-cost", "0.025", "--set",
		"grace=2s", "--set", "ppn=1", "--env", "PAUSE=9999")
	stopped := r.ends(strings.TrimSpace(first), job.ReasonMaxCost)
	log := r.output(r.ends(r.retry(stopped.ID, "--resume", "--max-cost", "5", "--env", "PAUSE=0")[0], "").ID, "log.lammps")
	if strings.Count(log, "Reading restart file") != 1 || strings.Count(log, "Created 2048 atoms") != 1 {
		t.Errorf("it did not start once and resume once:\n%s", log)
	}
	lastLine := func(table string) string { return table[strings.LastIndex(table, "\n")+1:] }
	sameNumbers(t, lastLine(thermo(log)), lastLine(thermo(plainRun(t, "lammps", "lmp -in argon.in -screen none", "log.lammps"))), 5)
}
