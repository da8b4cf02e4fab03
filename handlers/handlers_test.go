package handlers_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute/backends"
	"github.com/ebb/ebb/internal/local/boltstore"
	"github.com/ebb/ebb/internal/local/stack"
	"github.com/ebb/ebb/internal/server/app"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/store/account"
	"github.com/ebb/ebb/internal/store/blobs"
	"github.com/ebb/ebb/internal/store/blobs/azureblob"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
	"github.com/ebb/ebb/job"
)

const key = "the-function-key"

// server is the handler with no host: the test delivers its messages.
type server struct {
	t           *testing.T
	url         string
	log         bytes.Buffer
	sent        [][]byte
	panics      bool
	blobs       blobs.Store
	handler     http.Handler
	queueIsDown bool
	// restart changes the configuration, and keeps what is stored.
	restart func(settings string)
}

func (s *server) Send(_ context.Context, body []byte, _ time.Time) error {
	if s.panics {
		panic("a bug")
	}
	if s.queueIsDown {
		return io.ErrClosedPipe
	}
	s.sent = append(s.sent, body)
	return nil
}

func start(t *testing.T, entra bool) *server {
	return startWith(t, entra, "{projects: {lab: {monthly_budget: 50}}}")
}

func startWith(t *testing.T, entra bool, settings string) *server {
	t.Parallel()
	s := &server{t: t}
	link, _ := simkit.Sim(t, azure.Options{Boot: time.Minute})
	store, err := boltstore.Open(filepath.Join(t.TempDir(), "state.db"))
	testkit.Check(t, err)
	storage, err := account.FromName(azure.StorageAccount, link)
	testkit.Check(t, err)
	storage.Transport = link
	s.blobs, err = azureblob.New(storage, azure.Container)
	testkit.Check(t, err)
	s.restart = func(settings string) {
		c, err := backends.LoadConfig(settings, func(c *config.Config) {
			c.DefaultTarget, c.Targets = "batch", map[string]config.Target{
				"batch": stack.SimTarget(config.Target{}, time.Minute), "museum": stack.SimTarget(config.Target{AllowRetiredSizes: true}, time.Minute),
			}
		})
		testkit.Check(t, err)
		s.handler = app.New(app.Parts{
			Config: c, Store: store, Queue: s, Blobs: s.blobs, Credential: link, Transport: link, Key: key, Entra: entra,
			Log: slog.New(slog.NewJSONHandler(&s.log, nil)),
		})
	}
	s.restart(settings)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }))
	t.Cleanup(func() {
		listener.Close()
		testkit.Check(t, store.Close())
	})
	s.url = listener.URL
	return s
}

// call takes "METHOD /path", and headers as names and values.
func (s *server) call(request, body string, status int, headers ...string) (string, http.Header) {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	testkit.Check(s.t, err)
	req.Header.Set("x-functions-key", key)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	testkit.Check(s.t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status || status >= 400 && resp.Header.Get("Content-Type") != "application/problem+json" {
		s.t.Errorf("%s %.60q: %s %.300s, want %d (%v)", request, body, resp.Status, reply, status, err)
	}
	return string(reply), resp.Header
}

func get[T any](s *server, request, body string, status int, headers ...string) (v T) {
	s.t.Helper()
	reply, _ := s.call(request, body, status, headers...)
	testkit.Check(s.t, json.Unmarshal([]byte(reply), &v))
	return v
}

func (s *server) submit(spec string, headers ...string) job.Job {
	s.t.Helper()
	return get[job.Job](s, "POST /api/v1/jobs", spec, http.StatusAccepted, headers...)
}

func TestTheHostsPayloadsMoveAJob(t *testing.T) {
	dir := filepath.Join(testkit.Contracts(t), "functions-host")
	s := start(t, false)
	for file, path := range map[string]string{
		"servicebus-trigger": "/steps", "servicebus-trigger-binary": "/steps", "queue-trigger": "/steps", "queue-trigger-binary": "/steps",
		"queue-trigger-shadowed": "/steps", "servicebus-deadletter-trigger": "/deadletter",
		"timer-trigger": "/sweep", "timer-trigger-no-status": "/sweep", "eventgrid-trigger": "/events",
	} {
		payload, err := os.ReadFile(filepath.Join(dir, file+".json"))
		testkit.Check(t, err)
		reply, header := s.call("POST "+path, string(payload), http.StatusOK)
		if !strings.HasPrefix(reply, "{") || header.Get("Content-Type") != "application/json" {
			t.Errorf("%s: the real host would fail or hang on %q", file, reply)
		}
		if path == "/sweep" || path == "/events" {
			continue
		}

		// The same envelope again, with a message of ebb's in the same encoding.
		id := s.submit("run: x").ID
		var envelope map[string]map[string]any
		testkit.Check(t, json.Unmarshal(payload, &envelope))
		message := s.sent[len(s.sent)-1]
		if quoted, _ := json.Marshal(string(message)); strings.HasPrefix(envelope["Data"]["msg"].(string), `"`) {
			envelope["Data"]["msg"] = string(quoted)
		} else {
			envelope["Data"]["msg"] = message
		}
		payload, _ = json.Marshal(envelope)
		s.call("POST "+path, string(payload), http.StatusOK)
		if j := get[job.Job](s, "GET /api/v1/jobs/"+id, "", http.StatusOK); j.State != job.Provisioning {
			t.Errorf("%s left the job %s", file, j.State)
		}
		testkit.Says(t, s.log.String(), `"job":"`+id+`","step":"provision"`)
	}
}

func TestGarbageOnAnyTriggerIsDropped(t *testing.T) {
	s := start(t, false)
	for _, path := range []string{"/steps", "/events", "/deadletter"} {
		for _, body := range []string{"", "{", `{"Data":{"msg":7}}`, `{"Data":{"msg":"AAEC"}}`, `{"Data":{"msg":"{\"v\":1,\"job\":\"../x\"}"}}`} {
			s.call("POST "+path, body, http.StatusOK)
		}
	}
	if testkit.Says(t, s.log.String(), `"msg":"dead letter"`, "not a step"); len(s.sent) > 0 {
		t.Errorf("garbage led to %q", s.sent)
	}
}

func TestAPanicEndsOneInvocation(t *testing.T) {
	s := start(t, false)
	s.submit("run: x")
	envelope := `{"Data":{"msg":"` + base64.StdEncoding.EncodeToString(s.sent[0]) + `"},"Metadata":{"DeliveryCount":"2"}}`
	s.panics = true
	s.call("POST /steps", envelope, http.StatusInternalServerError)
	s.call("POST /deadletter", envelope, http.StatusOK)
	s.panics = false
	if s.call("POST /steps", envelope, http.StatusOK); len(s.sent) != 2 {
		t.Errorf("the redelivery did not mend the chain: %q", s.sent)
	}
}

func TestAccessIsClosedAndKeysReachNoLog(t *testing.T) {
	s := start(t, false)
	const principal = "X-MS-CLIENT-PRINCIPAL-ID"
	for _, request := range []string{"GET /api/v1/health", "GET /api/v1/jobs", "POST /api/v1/sweeps", "GET /api/v1/nothing"} {
		s.call(request, "", http.StatusUnauthorized, "x-functions-key", "", principal, "someone")
		s.call(request, "", http.StatusUnauthorized, "x-functions-key", key+"x")
	}
	if j := s.submit("run: x", principal, "someone"); j.SubmittedBy != "key" {
		t.Errorf("an untrusted header names %q", j.SubmittedBy)
	}
	s.panics = true
	s.call("POST /api/v1/jobs?code="+key, "run: x", http.StatusInternalServerError, "x-functions-key", "")
	if strings.Contains(s.log.String(), key) {
		t.Errorf("the key is in the log: %s", s.log.String())
	}

	for _, header := range [][]string{{"x-ms-invocation-id", "1"}, {"Host", "app.azurewebsites.net"}, {"Origin", "http://page"}} {
		s.call("POST /sweep", "{}", http.StatusForbidden, header...)
	}
	for _, path := range []string{"/api/sweep", "/api/../sweep", "/api/%2e%2e/sweep", "/api/v1/../../sweep", "//sweep"} {
		s.call("POST "+path, "{}", http.StatusNotFound)
	}
}

func TestEntraNamesTheCaller(t *testing.T) {
	s := start(t, true)
	s.call("GET /api/v1/jobs", "", http.StatusUnauthorized)
	as := func(name string) job.Job {
		return s.submit("run: x", "X-MS-CLIENT-PRINCIPAL-ID", "id-"+name, "X-MS-CLIENT-PRINCIPAL-NAME", name, "Idempotency-Key", "k")
	}
	if a, b := as("a@example.com"), as("b@example.com"); a.SubmittedBy != "a@example.com" || a.ID == b.ID {
		t.Errorf("jobs %s by %s and %s by %s", a.ID, a.SubmittedBy, b.ID, b.SubmittedBy)
	}
}
