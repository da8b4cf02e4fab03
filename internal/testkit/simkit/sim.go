// Package simkit has the helpers of tests that need the simulator or Azure's clients. They are not in testkit,
// so that the other tests need not link those, nor run again when they change.
package simkit

import (
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/ebb/ebb/internal/server/simlink"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/contracts"
)

var schemas = sync.OnceValues(func() (*contracts.Batch, error) { return contracts.Load(os.Getenv("EBB_CONTRACTS")) })

// Schemas returns Batch's schemas, or skips the test.
func Schemas(t testing.TB) *contracts.Batch {
	t.Helper()
	testkit.Contracts(t)
	b, err := schemas()
	testkit.Check(t, err)
	return b
}

// Conforming has a simulator hold every exchange to Batch's schemas. Without
// them the test still runs, except in CI.
func Conforming(t testing.TB, o azure.Options) azure.Options {
	t.Helper()
	if os.Getenv("EBB_CONTRACTS") == "" && os.Getenv("CI") == "" {
		return o
	}
	b, also := Schemas(t), o.Observe
	o.Observe = func(x azure.Exchange) {
		if err := b.Check(x); err != nil {
			t.Error(err)
		}
		if also != nil {
			also(x)
		}
	}
	return o
}

// SimKey is the key of every simulator that Sim starts.
const SimKey = "simulator-key"

// Sim starts a simulator for the test, and returns a link to it and its URL.
func Sim(t testing.TB, o azure.Options) (*simlink.Link, string) {
	t.Helper()
	o.Dir, o.Key = t.TempDir(), SimKey
	sim, err := azure.New(Conforming(t, o))
	testkit.Check(t, err)
	server := httptest.NewServer(sim)
	t.Cleanup(func() {
		server.Close()
		testkit.Check(t, sim.Close())
	})
	link, err := simlink.New(server.URL, SimKey)
	testkit.Check(t, err)
	return link, server.URL
}
