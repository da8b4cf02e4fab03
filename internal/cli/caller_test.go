package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/testkit"
)

// answeringInTurn is a caller of a server that gives these statuses, and then the last one again.
func answeringInTurn(t *testing.T, body string, statuses ...int) (*caller, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(statuses[min(int(requests.Add(1)), len(statuses))-1])
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return &caller{client: &client.Client{URL: server.URL}}, &requests
}

func TestADeleteWhoseReplyWasLostSaysThatItMayHaveWorked(t *testing.T) {
	const hint = "may have deleted it"
	c, _ := answeringInTurn(t, "", http.StatusGatewayTimeout, http.StatusNotFound)
	testkit.Says(t, c.call(t.Context(), http.MethodDelete, "/data/set", nil, &struct{}{}), hint)

	err := c.call(t.Context(), http.MethodDelete, "/data/set", nil, &struct{}{})
	if !isStatus(err, http.StatusNotFound) || strings.Contains(err.Error(), hint) {
		t.Errorf("a first try gave %v", err)
	}
}

func TestAReplyThatIsNoJSONIsNotTakenForAnOutage(t *testing.T) {
	c, requests := answeringInTurn(t, "<html>", http.StatusOK)
	testkit.Says(t, c.call(t.Context(), http.MethodGet, "/data", nil, &struct{}{}), "reading the server's reply")
	if requests.Load() != 1 {
		t.Errorf("it asked %d times", requests.Load())
	}
}
