package e2e

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/ebb/ebb/internal/server/agentbuilds"
)

// Storing, fetching and hashing the agent would be a tenth of all that these tests compute. So a stack in
// this process gives its nodes a short script, which runs it from a folder. The built CLI's nodes fetch the whole agent.

// startScript tells the agent to make its folders beside the script, as it would beside itself.
const startScript = `#!/bin/sh
export EBBNODE_DIR="${EBBNODE_DIR:-${0%%/*}}"
exec '%s' "$@"
`

// agentFolder has both. TestMain removes it.
var agentFolder string

// shortAgent builds the agent once, and returns that script.
var shortAgent = sync.OnceValues(func() (agentbuilds.Source, error) {
	source, err := agentbuilds.ForSimulator(slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	built, _ := source(agentbuilds.Host) // ForSimulator has found it.
	program, err := os.ReadFile(built.File)
	if err != nil {
		return nil, err
	}
	// Nodes see no home folder, and some have other users.
	if agentFolder, err = os.MkdirTemp("", "ebb-agent"); err != nil {
		return nil, err
	}
	agent, script := filepath.Join(agentFolder, "ebb-node"), filepath.Join(agentFolder, "start")
	err = errors.Join(os.Chmod(agentFolder, 0o755), os.WriteFile(agent, program, 0o755), os.Chmod(agent, 0o755),
		os.WriteFile(script, fmt.Appendf(nil, startScript, agent), 0o644))
	return agentbuilds.From(func(agentbuilds.Platform) (string, error) { return script, nil }), err
})
