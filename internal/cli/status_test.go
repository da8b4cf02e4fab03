package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/testkit"
)

func TestAStatusSaysThatTheCapWillEndAJobAndWhereItWasResumed(t *testing.T) {
	for fields, want := range map[string]string{
		`"state": "queued", "spec": {"max_time": "4h"}, "cap_ends_after": "90m"`: "runs for about 1h30m, when its cap ends it before its max_time of 4h",
		`"state": "failed", "resumed_as": ["` + endedJob + `"]`:                  "resumed as " + endedJob,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"id": "`+liveJob+`", `+fields+`}`)
		}))
		t.Cleanup(server.Close)
		env := map[string]string{"EBB_URL": server.URL}
		var out strings.Builder
		Main(t.Context(), []string{"status", liveJob}, func(name string) string { return env[name] }, strings.NewReader(""), &out, &out)
		testkit.Says(t, strings.Join(strings.Fields(out.String()), " "), want)
	}
}
