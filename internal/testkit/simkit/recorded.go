package simkit

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/server/simlink"
	"github.com/ebb/ebb/internal/testkit"
)

// Replaying returns a way to an Azure that gives these replies, one after another.
// Each is FOLDER/FILE:INDEX of a recording, or else STATUS and a body.
func Replaying(t testing.TB, replies ...string) *azrest.Client {
	dir := testkit.Contracts(t)
	credential, err := simlink.New("http://127.0.0.1", "unused")
	testkit.Check(t, err)
	t.Cleanup(func() {
		if len(replies) > 0 {
			t.Errorf("nothing asked for %v", replies)
		}
	})
	return azrest.New(credential, testkit.Transport(func(req *http.Request) (*http.Response, error) {
		if len(replies) == 0 {
			t.Errorf("no reply is left for %s %s", req.Method, req.URL)
			return nil, http.ErrServerClosed
		}
		reply := replies[0]
		replies = replies[1:]
		if status, err := strconv.Atoi(reply[:3]); err == nil {
			return testkit.Reply(req, status, reply[3:], "Retry-After", "7"), nil
		}
		var recording []struct {
			Status  int
			Headers map[string]string
			Body    json.RawMessage
		}
		name, index, _ := strings.Cut(reply, ":")
		data, err := os.ReadFile(filepath.Join(dir, name+".json"))
		testkit.Check(t, err)
		testkit.Check(t, json.Unmarshal(data, &recording))
		i, err := strconv.Atoi(index)
		testkit.Check(t, err)
		resp := testkit.Reply(req, recording[i].Status, strings.TrimPrefix(string(recording[i].Body), "null"))
		for name, value := range recording[i].Headers {
			resp.Header.Set(name, value)
		}
		return resp, nil
	}))
}
