package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ebb/ebb/internal/local/child"
	"github.com/ebb/ebb/internal/local/stack"
	"github.com/ebb/ebb/internal/testkit"
)

// pair is `ebb dev` beside an `ebb sim` that outlives it, as real processes.
type pair struct {
	*rig
	binary, devDir, simDir string
	kill                   func()
}

func (p *pair) launch(command, dir string, flags ...string) (e stack.Endpoint, kill func()) {
	p.t.Helper()
	file := filepath.Join(dir, "endpoint.json")
	testkit.Check(p.t, os.RemoveAll(file))
	cmd := exec.Command(p.binary, append([]string{command, "--dir", dir, "--port", "0"}, flags...)...)
	cmd.Env, cmd.SysProcAttr = []string{"PATH=" + os.Getenv("PATH"), "EBB_KEY=key"}, child.Attributes()
	var log bytes.Buffer
	cmd.Stderr = &log
	testkit.Check(p.t, cmd.Start())
	end := func(signal os.Signal) {
		if cmd.Process.Signal(signal) == nil {
			_ = cmd.Wait() // it reports the signal
		}
	}
	p.t.Cleanup(func() {
		if end(os.Interrupt); p.t.Failed() {
			p.t.Logf("%s said:\n%s", cmd, &log)
		}
	})
	e = awaitEndpoint(p.t, dir)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		p.t.Errorf("endpoint.json: %v, %v", info, err)
	}
	return e, func() { end(os.Kill) }
}

func newPair(t *testing.T) *pair {
	t.Parallel()
	takeTurn(t)
	return startPair(t)
}

func startPair(t *testing.T) *pair {
	p := &pair{rig: &rig{t: t}, binary: binary(t), devDir: t.TempDir(), simDir: t.TempDir()}
	p.Endpoint, _ = p.launch("sim", p.simDir, "--boot", boot.String())
	p.startDev()
	return p
}

func (p *pair) startDev() { p.startDevWith("--sweep-every", "1s") }

func (p *pair) startDevWith(flags ...string) {
	var e stack.Endpoint
	e, p.kill = p.launch("dev", p.devDir, append(flags, "--sim", p.SimURL)...)
	p.rig = attach(p.t, e, p.simDir)
}

// awaitEndpoint waits until the server that has this folder is ready.
func awaitEndpoint(t *testing.T, dir string) (e stack.Endpoint) {
	t.Helper()
	testkit.Eventually(t, "the server is ready", func() bool {
		data, err := os.ReadFile(filepath.Join(dir, "endpoint.json"))
		return err == nil && json.Unmarshal(data, &e) == nil
	})
	return e
}
