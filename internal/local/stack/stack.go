// Package stack runs ebb on one computer: the local host, the handler, and the
// simulator or real Azure behind them.
package stack

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ebb/ebb/internal/local/diskfull"
	"github.com/ebb/ebb/internal/local/host"
	"github.com/ebb/ebb/internal/server/agentbuilds"
	"github.com/ebb/ebb/internal/server/simlink"
	"github.com/ebb/ebb/internal/simulator/azure"
)

// Options configure a stack.
type Options struct {
	Dir string
	// Port 0 picks a free one. An empty Key is made at random.
	Port int
	Key  string
	// Users get a token each, with which they call as if signed in.
	Users []string
	// SimURL and SimKey name a simulator that is running already.
	SimURL, SimKey string
	// Sim configures one that the stack starts. Its Dir, Key and Notice are set here. Its Regions count with a SimURL too.
	Sim        azure.Options
	SweepEvery time.Duration
	// Config is the operator's configuration. It means real Azure, unless
	// Simulate is set or there is a SimURL.
	Config   string
	Simulate bool
	// Agents, if set, has what simulated nodes fetch in place of this installation's agent.
	Agents agentbuilds.Source
	Log    *slog.Logger
	// DiskNotice is told when Dir's disk is full, and when it has room again. It also gets the
	// simulator's notices. If it is nil, all of those go to Log.
	DiskNotice func(text string)
}

// Endpoint is the content of endpoint.json.
type Endpoint struct {
	URL    string `json:"url"`
	Key    string `json:"key"`
	SimURL string `json:"sim_url"`
	// Tokens are by user.
	Tokens map[string]string `json:"tokens,omitempty"`
}

// Stack is ebb's parts on one computer, which run until it is closed.
type Stack struct {
	Endpoint
	// Isolated says that simulated nodes have no network but loopback.
	Isolated bool
	// HandlerPID is set if the handler has a process of its own.
	HandlerPID int

	options Options
	closers []func() error
}

// start runs build, and then says where the stack is.
func start(o Options, build func(*Stack) error) (*Stack, error) {
	o.Key = cmp.Or(o.Key, rand.Text())
	o.SimKey = cmp.Or(o.SimKey, o.Key)
	s := &Stack{options: o, Endpoint: Endpoint{Key: o.Key, SimURL: o.SimURL, Tokens: map[string]string{}}}
	for _, user := range o.Users {
		s.Tokens[user] = rand.Text()
	}
	var err error
	s.options.Dir, err = filepath.Abs(o.Dir)
	if err == nil {
		err = os.MkdirAll(o.Dir, 0o700)
	}
	if err == nil {
		s.watchDisk()
		err = build(s)
	}
	if err == nil {
		err = s.publish()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// watchDisk has a full disk reported once in a while, and not by every write that fails.
func (s *Stack) watchDisk() {
	log := s.options.Log
	if s.options.DiskNotice == nil {
		s.options.DiskNotice = func(text string) { log.Warn(text) }
	}
	watcher := diskfull.NewWatcher(s.options.Dir, s.options.DiskNotice)
	s.options.Log = watcher.Filter(log)
	s.background(watcher.Run)
}

func (s *Stack) path(name string) string { return filepath.Join(s.options.Dir, name) }

// publish writes endpoint.json. It renames the file into place, so that no reader sees half of it.
func (s *Stack) publish() error {
	data, err := json.Marshal(s.Endpoint)
	if err != nil {
		return err
	}
	file := s.path("endpoint.json")
	s.onClose(func() error { return os.RemoveAll(file) })
	err = errors.Join(os.RemoveAll(file+".new"), os.WriteFile(file+".new", append(data, '\n'), 0o600), os.Rename(file+".new", file))
	return diskfull.Explain(s.options.Dir, err)
}

func (s *Stack) onClose(f func() error) { s.closers = append(s.closers, f) }

// Close stops the parts, last started first.
func (s *Stack) Close() (err error) {
	for _, f := range slices.Backward(s.closers) {
		err = errors.Join(err, f())
	}
	s.closers = nil
	return err
}

// background runs f until the stack closes.
func (s *Stack) background(f func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	s.onClose(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

func (s *Stack) serve(port int, handler http.Handler) (*net.TCPAddr, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("%w; --port 0 picks a free one", err)
	}
	server := &http.Server{Handler: localOnly(handler), ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(s.options.Log.Handler(), slog.LevelWarn)}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	s.onClose(func() error {
		// A step that is under way gets a moment to finish, while its store is open.
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // Close ends what is left
		return server.Close()
	})
	return listener.Addr().(*net.TCPAddr), nil
}

// localOnly keeps web pages out: they can aim a browser at a loopback port, by
// a name of their own or from their own origin, and this server runs commands.
func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		otherOrigin := origin != "" && origin != "http://"+r.Host
		if otherOrigin || !simlink.Loopback((&url.URL{Host: r.Host}).Hostname()) {
			host.Refuse(w, http.StatusForbidden, "this server takes only requests for a loopback host, from no other origin")
			return
		}
		r.Header.Del("Origin") // the handler behind the host has another port
		next.ServeHTTP(w, r)
	})
}
