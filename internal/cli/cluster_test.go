package cli

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/testkit"
)

// createCluster gives `ebb cluster create` a file and flags. It returns what the server is sent, and what the user is told.
func createCluster(t *testing.T, file, flags string) (sent, said string) {
	requests := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- body
		_, _ = io.WriteString(w, `{"state": "ready"}`)
	}))
	var out bytes.Buffer
	getenv := func(name string) string { return map[string]string{"EBB_URL": server.URL}[name] }
	Main(t.Context(), strings.Fields("cluster create gpus -f - "+flags), getenv, strings.NewReader(file), &out, &out)
	server.Close()
	close(requests)
	return string(<-requests), out.String()
}

func TestFlagsMendAClustersFile(t *testing.T) {
	for _, c := range []struct{ file, flags, want string }{
		{"target: aks", "--max-nodes 4", `"max_nodes":4`},
		{"min_nodes: 2", "--max-nodes 4", `"min_nodes":2`},
		{"{min_nodes: 3, max_nodes: 2}", "--max-nodes 4", `"min_nodes":3`},
		{"max_nodes: many", "--max-nodes 4", `"max_nodes":4`},
		{"{max_nodes: 2, size: TODO}", "--size D2s_v3", `"size":"Standard_D2s_v3"`},
		{"{max_nodes: 2, azureml: {public_ssh: maybe}}", "--public-ssh=false", `"max_nodes":2`},
		{"{max_nodes: 2, tags: {team: [a]}}", "--tag team=b", `"team":"b"`},
	} {
		if sent, said := createCluster(t, c.file, c.flags); !strings.Contains(sent, c.want) {
			t.Errorf("%q with %s sent %q, and said %q", c.file, c.flags, sent, said)
		}
	}
}

func TestAProblemInAClustersFileThatNoFlagMendsKeepsItsLine(t *testing.T) {
	for _, c := range []struct{ file, flags, want string }{
		{"target: aks\nmax_nodes: n/a", "", `line 2: max_nodes: expected a whole number, found "n/a"`},
		{"target: aks\nmin_nodes: n/a", "--max-nodes 4", `line 2: min_nodes: expected a whole number, found "n/a"`},
		{"min_nodes: 5", "--max-nodes 4", "line 1: min_nodes: must be between 0 and 4, not 5"},
		{"target: aks", "", "max_nodes: required"},
		{"", "--max-nodes 4", "the document is empty"},
	} {
		sent, said := createCluster(t, c.file, c.flags)
		if testkit.Says(t, said, c.want); sent != "" {
			t.Errorf("%q with %q sent %q", c.file, c.flags, sent)
		}
	}
}
