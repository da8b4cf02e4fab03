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
