package simulation

import (
	"encoding/binary"
	"flag"
	"fmt"
	"hash"
	"hash/crc32"
	"testing"
	"time"
)

// A world's trace is a hash of every call's name and time, and of every row, blob and
// message that was written. A change that keeps all traces has changed no behaviour.

var showTraces = flag.Bool("traces", false, "print the trace of each seed and story")

// newTrace is a checksum that the processor computes itself, since every row goes through it.
func newTrace() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func (w *world) noteInTrace(at time.Time, what string) {
	w.trace.Write(append(binary.AppendVarint(nil, at.UnixNano()), what...))
}

func printTrace(name string, w *world) {
	if *showTraces {
		fmt.Printf("trace %s %x\n", name, w.trace.Sum32())
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	traces := map[uint32]bool{}
	for seed := uint64(1); seed <= 30; seed++ {
		first, second := storm(seed, nil).trace.Sum32(), storm(seed, nil).trace.Sum32()
		if first != second || traces[first] {
			t.Errorf("seed %d gave the traces %x and %x", seed, first, second)
		}
		traces[first] = true
	}
}
