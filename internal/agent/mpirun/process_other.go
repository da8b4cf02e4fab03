//go:build !linux

package mpirun

import (
	"os"
	"syscall"
)

// Only Linux nodes run this package's programs. These let it compile elsewhere.

var signalsForRanks = []os.Signal{syscall.SIGTERM}

func sheltered() *syscall.SysProcAttr { return nil }
func terminateGroup(*os.Process)      {}
func isCrash(int) bool                { return false }
func dieAlike(int)                    {}

// OwnLimits has none to read.
func OwnLimits() map[int]uint64 { return nil }

// AdoptLimits has none to set.
func AdoptLimits(map[int]uint64) {}
