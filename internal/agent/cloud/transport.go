package cloud

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/ebb/ebb/internal/plumbing/roots"
)

// socketVariable is the variable through which a simulated node names the
// simulator. The agent then dials nothing else, whatever a URL says.
const socketVariable = "EBBSIM_SOCKET"

const (
	// silenceLimit ends a connection on which nothing moves. A limit on the whole
	// request would also end a large file that is getting on well.
	silenceLimit = time.Minute
	// connectLimit leaves a request time to be repeated when its server cannot be reached.
	connectLimit = 10 * time.Second
	// keptConnections is more than the requests that a node has under way at once.
	keptConnections = 128
)

// SimulatorSocket is empty on Azure.
func SimulatorSocket() string { return os.Getenv(socketVariable) }

// NewTransport is for all that a node asks of Azure, or of ebb's server there.
func NewTransport(simulatorSocket string) http.RoundTripper {
	transport := &http.Transport{MaxIdleConnsPerHost: keptConnections, IdleConnTimeout: silenceLimit / 2, DisableCompression: true}
	if simulatorSocket == "" {
		roots.Provide()
		transport.Proxy, transport.DialContext = proxyFor, dial
		return transport
	}
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dial(ctx, "unix", simulatorSocket)
	}
	return toSimulator{transport}
}

// RelayClient is for Azure Relay, which takes no signature and is not paid for in credits.
func (*Cloud) RelayClient() *http.Client {
	return &http.Client{Transport: NewTransport(SimulatorSocket())}
}

// proxyFor never sends a request for a token through a proxy, which could not
// pass it on. Such a request is known by its header.
func proxyFor(r *http.Request) (*url.URL, error) {
	asksForToken := r.Header.Get("Metadata") != "" || r.Header.Get("Secret") != ""
	if asksForToken {
		return nil, nil
	}
	return http.ProxyFromEnvironment(r)
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectLimit}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

// watchedConn moves its deadline whenever it is used.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silenceLimit)) // a closed connection fails below
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silenceLimit)) // a closed connection fails below
	return c.Conn.Write(p)
}

// toSimulator asks for https://HOST/PATH as http://sim/HOST/PATH.
type toSimulator struct{ transport http.RoundTripper }

func (s toSimulator) RoundTrip(r *http.Request) (*http.Response, error) {
	out := r.Clone(r.Context())
	out.URL.Scheme, out.URL.Host, out.Host = "http", "sim", "sim"
	out.URL.Path, out.URL.RawPath = "/"+r.URL.Host+r.URL.Path, "/"+r.URL.Host+r.URL.EscapedPath()
	// Azure knows a node by where its request comes from, which a socket does not show.
	out.Header.Set("Simulated-Node", os.Getenv("EBBSIM_NODE"))
	reply, err := s.transport.RoundTrip(out)
	if err == nil {
		reply.Request = r
	}
	return reply, err
}
