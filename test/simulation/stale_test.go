package simulation

import (
	"bytes"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/server/config"
)

// overtake has a stale step's write land on the next one to a blob of the only work, and checks that ebb puts that right.
func (s *story) overtake(name string, causeNext func()) {
	s.t.Helper()
	var full string
	for _, k := range s.cloud.works {
		full = k.folder.Blob(name)
	}
	s.await("the blob is written", func() bool { return s.blobs.all[full].data != nil })
	s.run(5 * time.Minute)
	stale := s.blobs.all[full]
	isStale := func() bool { return bytes.Equal(s.blobs.all[full].data, stale.data) }
	causeNext()
	s.await("it is written again", func() bool { return !isStale() })
	s.relayedPerTick = 0
	s.run(callTimeout / 2)
	s.blobs.all[full] = stale
	s.expect(s.runUntil(2*time.Minute, func() bool { return !isStale() }), "the nodes are left with %s", stale.data)
}

func TestAStaleStepDoesNotTakeBackAnExtension(t *testing.T) {
	s := tell(t, nil)
	id := s.submit("run: 9000 0, max_time: 1h")
	s.codeRuns(id)
	s.expect(s.extend(id, "max_time: 2h") == nil, "the extension was refused")
	s.overtake(node.UntilBlob, func() { s.expect(s.extend(id, "max_time: 3h") == nil, "the extension was refused") })
	s.ends(id, "")
}

func TestAStaleStepDoesNotTakeBackWhatASessionMaySpend(t *testing.T) {
	s := tell(t, withRelay("batch"))
	id, _ := s.entered("run: 3000 0, max_cost: 20")
	s.overtake(node.RelayTermsBlob(0), func() { s.relayedPerTick = 20e6 })
	s.ends(id, "")
}

func TestAStaleStepDoesNotTakeBackAnAllowanceForTransfers(t *testing.T) {
	s := tell(t, func(c *config.Config) { c.StorageRegion = "japaneast" })
	id := s.submit("run: 3000 0, max_cost: 20")
	s.codeRuns(id)
	s.expect(s.extend(id, "max_cost: 40") == nil, "the extension was refused")
	s.overtake(node.AllowanceBlob, func() { s.expect(s.extend(id, "max_cost: 80") == nil, "the extension was refused") })
	s.ends(id, "")
}
