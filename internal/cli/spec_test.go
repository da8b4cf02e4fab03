package cli

import (
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/testkit"
)

func TestAFlagReplacesAFieldThatIsWrong(t *testing.T) {
	for field, flag := range map[string]string{"nodes: -1": "--nodes=2", "matrix: [[A, B], [1]]": "--matrix=rows.csv"} {
		files := map[string]string{"job.yaml": "run: date\n" + field, "rows.csv": "A\n1\n2\n"}
		if code, said := validateIn(t, files, "job.yaml", flag); code != 0 {
			t.Errorf("%s with %s: %s", field, flag, said)
		}
	}
}

func TestAProblemOfASlurmScriptHasNoLineOfTheSpecMadeOfIt(t *testing.T) {
	_, said := validateIn(t, map[string]string{"job.sbatch": "#!/bin/sh\n#SBATCH -N 5000\ndate\n"}, "job.sbatch")
	testkit.Says(t, said, "nodes: must be between")
	if strings.Contains(said, "line 1") {
		t.Errorf("it said:\n%s", said)
	}
}

func TestAFlagGivesWhatAnotherFieldNeeds(t *testing.T) {
	for file, flag := range map[string]string{
		"args: [a]":                             "--image=ubuntu",
		"{run: x, grace: 10m, max_time: 5m}":    "--max-time=1h",
		"{run: x, index_time: 5m}":              "--set=array=1-3",
		"{run: x, setup_cache: [Makefile]}":     "--set=setup=make",
		"{run: x, dask: {worker_class: a.B}}":   "--set=launcher=dask",
		"{run: x, gpus: T4, size: NC4as_T4_v3}": "--set=size=",
	} {
		if code, said := validateIn(t, map[string]string{"job.yaml": file}, "job.yaml", flag); code != 0 {
			t.Errorf("%s with %s: %s", file, flag, said)
		}
	}
}

func TestAFlagHidesNoProblemThatItDoesNotMend(t *testing.T) {
	for _, line := range []string{
		"max_cost: 0", "max_cost: n/a", "nodes: 0", "nodes: 5000", "max_time: 0s", "spot: maybe", "size: TODO", "ppn: many", "colour: red",
		"outputs: [a, {b: c}]", "outputs: [../a]", "env: {EBB_X: a}", "array: 5-1", "inputs: {../a: data:b}", "index_time: 5m", "grace: 2h",
	} {
		files := map[string]string{"job.yaml": "run: x\n" + line}
		code, said := validateIn(t, files, "job.yaml", "--name=other")
		if _, without := validateIn(t, files, "job.yaml"); code == 0 || said != without {
			t.Errorf("%s with a flag: %s\nand without: %s", line, said, without)
		}
	}
}
