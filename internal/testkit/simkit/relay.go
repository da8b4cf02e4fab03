package simkit

import (
	"net/http"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/protocol/relay"
	"github.com/ebb/ebb/internal/server/entrances"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/testkit"
)

// Relay is a simulated Azure Relay, as ebb's server manages it.
type Relay struct {
	entrances.Relay
	t testing.TB
	// Client leads to it from Azure's addresses, and URL is the simulator's own.
	Client *http.Client
	URL    string
}

// NewRelay has entities with those names.
func NewRelay(t testing.TB, names ...string) *Relay {
	link, url := Sim(t, azure.Options{})
	r := &Relay{entrances.Relay{ARM: azrest.New(link, link).ARM}, t, &http.Client{Transport: roundTripper(link.Do)}, url}
	for _, name := range names {
		testkit.Check(t, r.Create(t.Context(), azure.RelayNamespace, name, compute.Stamp{Mark: "mark", Owner: "owner"}))
	}
	return r
}

// Ticket lasts that long.
func (r *Relay) Ticket(rule, name string, life time.Duration) relay.Ticket {
	ticket, err := r.Sign(r.t.Context(), azure.RelayNamespace, rule, name, time.Now().Add(life))
	testkit.Check(r.t, err)
	return ticket
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
