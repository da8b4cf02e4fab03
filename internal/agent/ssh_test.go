//go:build linux

package agent

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	"github.com/ebb/ebb/internal/agent/peers"
	"github.com/ebb/ebb/internal/files/tree"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/protocol/relay"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

// entrancePort does the part of ebb's server and its CLI: each connection to the port becomes a session with the head.
func (a *attempt) entrancePort() int {
	r := simkit.NewRelay(a.t, "head")
	a.relay = r.Client
	testkit.Check(a.t, a.Write(a.t.Context(), node.RelayTermsBlob(0), node.RelayTerms{}.Encode()))
	listen, send := r.Ticket(relay.ListenRule, "head", time.Hour), r.Ticket(relay.SendRule, "head", time.Hour)
	port, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(a.t, err)
	a.t.Cleanup(func() { port.Close() })
	go peers.Accept(port, func(user net.Conn) {
		id, key := rand.Text(), []byte(rand.Text() + rand.Text())[:node.SessionKeyBytes]
		a.append(node.NoticesBlob, node.Notice{Session: &node.Session{ID: id, KeyHash: tree.HashOf(key), Listen: listen}}.Encode())
		for a.text(node.WelcomeBlob(id)) == "" && a.t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		// ssh reports any failure.
		if head, err := send.Connect(a.t.Context(), r.Client); err == nil {
			_, _ = head.Write(key)
			go func() { _, _ = io.Copy(head, user); head.Close() }()
			_, _ = io.Copy(user, head)
		}
	})
	return port.Addr().(*net.TCPAddr).Port
}

// useOpenSSH takes an attempt whose image has rsync and the user 1234, and whose run waits for the file done.
func useOpenSSH(a *attempt) {
	const script = `printf 'HostName 127.0.0.1\nPort %s\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel error\n' "$1" >config
		ssh() { command ssh -F config "$@"; }
		ssh node 'id -u; [ -e /bin/bash ] || echo no bash; echo "$TOKEN"'
		ssh -tt node '[ -t 0 ] && echo terminal' </dev/null | tr -d '\r'
		echo sent >file; scp -F config file node:copied; rsync -e 'ssh -F config' node:copied back; rsync -e 'ssh -F config' back node:synced
		ssh -f -o ExitOnForwardFailure=yes -L "$PWD/socket:127.0.0.1:7001" -R "7001:$2" node sleep 9999 >/dev/null 2>&1
		curl -s --unix-socket socket http://any/
		ssh node ': >done' || :`
	laptop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "from the laptop") }))
	defer laptop.Close()
	a.Secrets = map[string]string{"TOKEN": "vault"}
	user := exec.Command("sh", "-ec", script, "sh", fmt.Sprint(a.entrancePort()), laptop.Listener.Addr().String())
	user.Dir, user.Stderr = a.t.TempDir(), os.Stderr
	wait := a.runInBackground()
	out, err := user.Output()
	if want := "1234\nno bash\nsecret at vault\nterminal\nfrom the laptop\n"; err != nil || string(out) != want {
		a.t.Errorf("got %q (%v)", out, err)
		testkit.Check(a.t, a.Write(a.t.Context(), node.StopBlob, []byte(node.StopRequest)))
	}
	wait()
	a.expectOutput("synced", "sent\n")
}
