package job

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestAMatrixGivesARowToEachIndex(t *testing.T) {
	const product = "0-3 [map[LR:1.10 SEED:007] map[LR:1.10 SEED:NO] map[LR:1e-3 SEED:007] map[LR:1e-3 SEED:NO] map[]]"
	for text, want := range map[string]string{
		"{run: x, matrix: {SEED: [007, NO], LR: [1.10, 1e-3]}}":               product,
		`{"run": "x", "matrix": {"SEED": ["007", "NO"], "LR": [1.10, 1e-3]}}`: product,
		"{run: x, matrix: {ONE: a}}":                                          "0-0 [map[ONE:a] map[] map[] map[] map[]]",
		"{run: x, array: '1-1%1', matrix: [[B, A], [1, 2], [3, '']]}":         "1-1%1 [map[A:2 B:1] map[A: B:3] map[] map[] map[]]",
	} {
		parsed, err := Parse([]byte(text))
		stored, _ := json.Marshal(parsed)
		var s Spec
		if err != nil || json.Unmarshal(stored, &s) != nil {
			t.Fatalf("%s: %v", text, err)
		}
		var rows []map[string]string
		for i := range 5 {
			rows = append(rows, s.Matrix.Row(i))
		}
		if got := fmt.Sprint(s.Array, " ", rows); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
}

func TestABadMatrixIsRefusedWithItsCause(t *testing.T) {
	ten := "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
	for fields, want := range map[string]string{
		"matrix: {A: []}":                       "no rows",
		"matrix: {}":                            "no rows",
		"matrix: [[A]]":                         "no rows",
		"matrix: {learning rate: [1]}":          `"learning rate" cannot be`,
		"matrix: [[A, A], [1, 2]]":              "A is given twice",
		"matrix: {A: [1]}, env: {A: b}":         "A is given twice",
		"matrix: [[A, B], [1]]":                 "row 1 has 1 values, for 2 names",
		"matrix: {A: [1, 2]}, array: 0-2":       "from 0 to 1",
		"matrix: {A: [{b: c}]}":                 "expected text",
		"index_time: 1m":                        "needs an array",
		"array: 0-1, index_time: 1m, grace: 1m": "shorter than index_time",
		fmt.Sprintf("matrix: {A: %s, B: %[1]s, C: %[1]s, D: %[1]s, E: %[1]s}", ten): "limit of 25000 rows",
	} {
		if _, err := Parse([]byte("{run: x, " + fields + "}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", fields, err)
		}
	}
}

func TestARowThatIsTooShortIsNoPanic(t *testing.T) {
	m := Matrix{Table: [][]string{{"A", "B"}, {"1"}}}
	if got := fmt.Sprint(m.Row(0)); got != "map[A:1]" {
		t.Errorf("got %s", got)
	}
}
