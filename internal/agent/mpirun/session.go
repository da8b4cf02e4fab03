package mpirun

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// keepSessionFolder lets several launches of Open MPI 4 start on this node at once. They share one
// folder, and each removes it if it is empty, which fails any other that has just made it.
// Open MPI leaves the folder alone while there is another folder in it.
func keepSessionFolder() {
	// If either call fails, the launch is no worse off than it would be without this.
	host, _ := os.Hostname()
	shortName, _, _ := strings.Cut(host, ".")
	session := fmt.Sprintf("ompi.%s.%d", shortName, os.Geteuid())
	_ = os.MkdirAll(filepath.Join(os.TempDir(), session, "ebb-keep"), 0o700)
}

// startsOpenMPIsDaemon reports whether a remote shell's command is that of Open MPI 4.
func startsOpenMPIsDaemon(command string) bool { return strings.Contains(command, "orted ") }
