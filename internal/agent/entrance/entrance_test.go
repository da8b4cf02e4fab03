package entrance

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb/ebb/internal/agent/brief"
	"github.com/ebb/ebb/internal/files/tree"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/protocol/relay"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

// storage has an attempt's blobs.
type storage struct {
	blobs sync.Map
	via   *http.Client
}

func (s *storage) RelayClient() *http.Client { return s.via }

func (s *storage) Read(_ context.Context, name string) ([]byte, error) { return s.get(name), nil }

func (s *storage) Write(_ context.Context, name string, data []byte) error {
	s.blobs.Store(name, data)
	return nil
}

func (s *storage) get(name string) []byte {
	found, _ := s.blobs.Load(name)
	data, _ := found.([]byte)
	return data
}

func (s *storage) allow(usd float64) {
	s.blobs.Store(node.RelayTermsBlob(0), node.RelayTerms{HourPrice: 0.01, GBPrice: 1, Allowance: usd}.Encode())
}

func newBrief() *brief.Brief {
	return &brief.Brief{Assignment: node.Assignment{Times: node.Times{Tick: 5 * time.Millisecond, Silence: time.Minute, Reserve: time.Minute}}}
}

func keyOf(letter byte) []byte { return bytes.Repeat([]byte{letter}, node.SessionKeyBytes) }

func TestOnlyAKeyThatWasAnnouncedStartsAProcessAndOnlyOnce(t *testing.T) {
	r := simkit.NewRelay(t, "ours")
	s := &storage{via: r.Client}
	s.allow(0)
	e := New(newBrief(), s)
	e.Open(func() (net.Conn, error) {
		ours, process := net.Pipe()
		go func() {
			defer process.Close()
			_, _ = io.CopyN(io.Discard, process, ed25519.SeedSize)
			_, _ = io.WriteString(process, "entered")
		}()
		return ours, nil
	})
	answerTo := func(key []byte) string {
		conn, err := r.Ticket(relay.SendRule, "ours", time.Hour).Connect(t.Context(), r.Client)
		if err != nil {
			return err.Error()
		}
		defer conn.Close()
		_, _ = conn.Write(key)        // A failure shows in the answer.
		answer, _ := io.ReadAll(conn) // It ends in a break.
		return string(answer)
	}
	testkit.Says(t, answerTo(keyOf('a')), "404") // It does not listen yet.

	e.Take(node.Session{ID: "first", KeyHash: tree.HashOf(keyOf('a')), Listen: r.Ticket(relay.ListenRule, "ours", time.Hour)})
	testkit.Eventually(t, "it is welcomed", func() bool { return s.get(node.WelcomeBlob("first")) != nil })
	testkit.Says(t, string(s.get(node.WelcomeBlob("first"))), "ssh-ed25519 ")
	e.keys.Store(tree.HashOf(keyOf('c')), time.Now().Add(-time.Second))
	for _, c := range []struct {
		key  byte
		want string
	}{{'b', ""}, {'c', ""}, {'a', "entered"}, {'a', ""}} {
		if got := answerTo(keyOf(c.key)); got != c.want {
			t.Errorf("the key %c got %q, want %q", c.key, got, c.want)
		}
	}
	e.Close()
	testkit.Says(t, string(s.get(node.RelayUseBlob(0))), `"hours":1,"bytes":7`)
}

func TestANodeThatCannotListenSaysWhy(t *testing.T) {
	r := simkit.NewRelay(t)
	s := &storage{via: r.Client}
	s.allow(0)
	e := New(newBrief(), s)
	defer e.Close()
	e.Open(nil)
	e.Take(node.Session{ID: "first", Listen: r.Ticket(relay.ListenRule, "none", time.Hour)})
	testkit.Eventually(t, "it answers", func() bool { return s.get(node.WelcomeBlob("first")) != nil })
	testkit.Says(t, string(s.get(node.WelcomeBlob("first"))), "404", "a way out")
}

func TestBytesWaitForTheirAllowanceAndGiveUpIfNoneComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &storage{}
		p := &purse{brief: newBrief(), azure: s}
		const megabyte, inFlightUSD = 1e6, node.RelayInFlight / node.GB
		s.allow(inFlightUSD + 0.0105)
		time.AfterFunc(30*time.Second, func() { s.allow(inFlightUSD + 0.0205) })
		began, passed := time.Now(), 0
		for ; passed < 100; passed++ {
			if _, err := p.paying(t.Context(), io.Discard).Write(make([]byte, megabyte)); err != nil {
				testkit.Says(t, err, "no more of the job's cap")
				break
			}
		}
		p.close()
		var used node.RelayUse
		testkit.Check(t, json.Unmarshal(s.get(node.RelayUseBlob(0)), &used))
		if waited := time.Since(began).Round(time.Second); passed != 20 || used.Bytes != 20*megabyte || waited != 90*time.Second {
			t.Errorf("%d MB passed in %v, and it reports %+v", passed, waited, used)
		}
	})
}

func TestStaleTermsDoNotLowerTheAllowance(t *testing.T) {
	s := &storage{}
	p := &purse{brief: newBrief(), azure: s}
	for _, usd := range []float64{2, 1} {
		s.allow(usd)
		p.readTerms(t.Context())
	}
	if !p.allows(node.RelayUse{Bytes: 1.5 * node.GB}) {
		t.Errorf("it goes by %+v", p.terms)
	}
}
