package relay_test

import (
	"bufio"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/protocol/relay"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

// Microsoft's client signs its own tokens. It listens for ebb's caller, and calls ebb's listener.
func TestMicrosoftsClientWorksWithTheSimulatorAndWithBothOfOurEnds(t *testing.T) {
	tools := filepath.Join(testkit.Root(), "tools", "node")
	isInstalled := func() {
		if _, err := os.Stat(filepath.Join(tools, "node_modules", "hyco-ws")); err != nil {
			testkit.Missing(t, "hyco-ws is not installed; run scripts/setup.sh node")
		}
	}
	testkit.InOwnNetwork(t, isInstalled, func() {
		r := simkit.NewRelay(t, "ours", "theirs")
		listener, err := r.Ticket(relay.ListenRule, "ours", time.Hour).Listen(t.Context(), r.Client, echo)
		testkit.Check(t, err)
		defer listener.Close()
		port, authority := overTLS(t, r.URL)
		keyOf := func(rule string) string {
			var keys struct{ PrimaryKey string }
			address := azrest.Host + azure.RelayNamespace + "/authorizationRules/" + rule + "/listKeys?api-version=2021-11-01"
			testkit.Check(t, r.ARM.Do(t.Context(), http.MethodPost, address, nil, &keys))
			return keys.PrimaryKey
		}
		node := exec.Command("node", "relay.js", port, path.Base(azure.RelayNamespace)+".servicebus.windows.net", keyOf(relay.ListenRule), keyOf(relay.SendRule))
		node.Dir, node.Env, node.Stderr = tools, append(os.Environ(), "NODE_EXTRA_CA_CERTS="+authority), t.Output()
		output, err := node.StdoutPipe()
		testkit.Check(t, err)
		testkit.Check(t, node.Start())
		defer func() { _, _ = node.Process.Kill(), node.Wait() }() // It reports the kill.
		line, _ := bufio.NewReader(output).ReadString('\n')        // A failure leaves it empty.
		testkit.Says(t, line, "came back: from Node")

		conn, err := r.Ticket(relay.SendRule, "theirs", time.Hour).Connect(t.Context(), r.Client)
		testkit.Check(t, err)
		defer conn.Close()
		checkEchoes(t, conn)
	})
}

// overTLS serves the simulator as any of Azure's hosts. It returns the port, and a file with the certificate.
func overTLS(t *testing.T, simulator string) (port, authority string) {
	base, err := url.Parse(simulator)
	testkit.Check(t, err)
	server := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: base.Scheme, Host: base.Host, Path: "/azure/" + r.In.Host})
	}})
	t.Cleanup(server.Close)
	authority = filepath.Join(t.TempDir(), "authority.pem")
	testkit.Check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	address, err := url.Parse(server.URL)
	testkit.Check(t, err)
	return address.Port(), authority
}
