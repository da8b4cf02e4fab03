package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/testkit"
)

// validateIn runs `ebb validate` in a folder that has the files, and returns all that it prints.
func validateIn(t *testing.T, files map[string]string, args ...string) (code int, said string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		testkit.Check(t, os.WriteFile(name, []byte(content), 0o600))
	}
	var out strings.Builder
	code = Main(t.Context(), append([]string{"validate"}, args...), func(string) string { return "" }, strings.NewReader(""), &out, &out)
	return code, out.String()
}

func TestAMatrixNamedWithADashIsAFile(t *testing.T) {
	code, said := validateIn(t, map[string]string{"job.yaml": "run: date\nmatrix: '-'"}, "job.yaml")
	if code != 1 {
		t.Errorf("it exited with %d", code)
	}
	testkit.Says(t, said, "line 2: matrix: -: open -")
}
