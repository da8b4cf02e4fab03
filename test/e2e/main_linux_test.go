package e2e

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ebb/ebb/internal/simulator/sight"
	"github.com/ebb/ebb/internal/testkit"
)

func TestMain(m *testing.M) {
	// Nodes get this process's PATH and the checkout, even if that is in the home folder.
	os.Setenv(sight.VisibleVariable, testkit.Root())
	dask := filepath.Join(testkit.Root(), ".tools", "dask", "bin")
	os.Setenv("PATH", dask+":"+testkit.Installers()+":"+os.Getenv("PATH"))
	// A program that a test starts must never find the server that this user has signed in to.
	os.Setenv("EBB_LOGIN_FILE", filepath.Join(testkit.Root(), "no-login.json"))
	// A test that set one of these itself would have to run alone.
	os.Setenv(hookKeySetting, hookKey)
	os.Setenv(shareKeySetting, shareKey)
	// Nodes write gigabytes in all, and on a disk each sync of a server's would wait for them.
	if os.Getenv("TMPDIR") == "" && canHoldTheTests(memoryFolder) {
		os.Setenv("TMPDIR", memoryFolder)
	}
	if !testkit.HasOwnNetwork() {
		defer os.RemoveAll(useOwnCache())
	}
	debug.SetGCPercent(300)
	// This is only the most, since takeTurn goes by the load. The command line still decides.
	_ = flag.Set("test.parallel", fmt.Sprint(min(10*runtime.GOMAXPROCS(0), 32)))
	m.Run()
	os.RemoveAll(agentFolder)
}

// useOwnCache keeps the CLI's notes on these tests' folders out of the user's cache, and returns where they go. Go keeps its usual cache.
func useOwnCache() string {
	goCache, goErr := exec.Command("go", "env", "GOCACHE").Output()
	dir, err := os.MkdirTemp("", "ebb-cache")
	if err = errors.Join(err, goErr); err != nil {
		log.Fatal(err)
	}
	os.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	os.Setenv("XDG_CACHE_HOME", dir)
	return dir
}

const memoryFolder = "/dev/shm"

// canHoldTheTests reports whether a folder has ample room, and lets programs run.
func canHoldTheTests(dir string) bool {
	var disk unix.Statfs_t
	return unix.Statfs(dir, &disk) == nil && disk.Flags&unix.ST_NOEXEC == 0 && disk.Bavail*uint64(disk.Bsize) > 6<<30
}
