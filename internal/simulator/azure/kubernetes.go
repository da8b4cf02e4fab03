package azure

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ebb/ebb/internal/simulator/kube"
)

const kubeDomain, kubeScope = ".azmk8s.io", "6dae42f8-4368-4678-94ff-3960e28e3630/.default"

// Kubernetes is a real control plane, as two users see it.
type Kubernetes struct {
	Admin, Ebb http.Handler
	// Lag is how long it may take to place a pod on a busy computer. The autoscaler leaves a new node that much longer.
	Lag time.Duration
}

// authority is for the kubeconfig alone: no connection to the simulator has TLS.
var authority = sync.OnceValue(func() []byte {
	public, private, _ := ed25519.GenerateKey(nil) // neither call can fail on these arguments
	der, _ := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
})

func (s *Sim) startKubelet() {
	if s.Kubernetes == nil {
		api := kube.NewAPI()
		s.Kubernetes = &Kubernetes{Admin: api, Ebb: api}
	}
	s.kubelet = &kube.Kubelet{API: s.Kubernetes.Admin, Run: s.runContainer,
		Share: s.machine.share,
		Fault: func(kind, region string) (struck bool) {
			s.locked(func() { struck = s.strike(kind, region, "") })
			return struck
		},
	}
	s.running.Go(func() {
		defer s.kubelet.Wait()
		for tick := time.Tick(min(max(s.Boot/10, 20*time.Millisecond), 100*time.Millisecond)); s.alive.Err() == nil; <-tick {
			s.syncKubelet()
		}
	})
}

func (s *Sim) syncKubelet() {
	var nodes []kube.Node
	used := false
	s.locked(func() { nodes, used = s.kubeNodes(), len(s.agentPools) > 0 || s.kubeUsed })
	if !used {
		return
	}
	load, ok := s.kubelet.Sync(s.alive, nodes)
	s.locked(func() {
		if !ok {
			return
		}
		s.load, s.kubeUsed = load, len(load.Busy)+len(nodes) > 0
		for _, h := range s.hosts {
			if h.service == "aks" {
				s.setBusy(h, load.Busy[h.name])
			}
		}
	})
}

func (s *Sim) runContainer(ctx context.Context, p kube.Process) int {
	var on *host
	s.locked(func() {
		if i := slices.IndexFunc(s.hosts, func(h *host) bool { return h.name == p.Node.Name }); i >= 0 {
			on = s.hosts[i]
		}
	})
	code := killedCode
	if on != nil {
		both, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(on.alive, cancel)()
		if hasOwnUser(p.Image) {
			p.Words = append([]string{"as-image-user"}, p.Words...)
		}
		code = s.machine.start(both, process{host: on, isPod: true, disk: p.Root, words: p.Words, env: p.Env, dir: p.Dir, output: p.Output, errors: p.Output})
	}
	if on == nil || on.alive.Err() != nil {
		<-ctx.Done() // a node that is gone reports nothing
	}
	return code
}

// serveKubernetes adds faults to the cluster's API, and plays the kubelet's part of it.
func (s *Sim) serveKubernetes(w http.ResponseWriter, r *http.Request, region string) {
	var status int
	var failure object
	s.locked(func() {
		s.requests["kubernetes"]++
		if s.strike("throttle", region, "") {
			w.Header().Set("Retry-After", "1")
			status, failure = kube.Failure(http.StatusTooManyRequests, "TooManyRequests", "Too many requests, please try again later.")
		} else if r.Method == http.MethodDelete && s.strike("delete_fails", region, "") {
			status, failure = kube.Failure(http.StatusInternalServerError, "InternalError", "etcdserver: request timed out")
		}
	})
	if pod, isLog := strings.CutSuffix(r.URL.Path, "/log"); isLog && failure == nil {
		if text, found := s.kubelet.Logs(path.Base(pod), r.URL.Query()); found {
			_, _ = w.Write(text) // the caller may be gone
			return
		}
		status, failure = kube.Failure(http.StatusBadRequest, "BadRequest", "the container in pod %q is not available", path.Base(pod))
	}
	if failure != nil {
		writeJSON(w, status, failure)
		return
	}
	reply, lost := httptest.NewRecorder(), false
	s.Kubernetes.Ebb.ServeHTTP(reply, r)
	s.locked(func() {
		s.kubeUsed = true
		var created object
		if reply.Code == http.StatusCreated && path.Base(r.URL.Path) == "jobs" && json.Unmarshal(reply.Body.Bytes(), &created) == nil {
			s.kubeJobs[dig[string](created, "metadata.name")] = region
		}
		lost = r.Method != http.MethodGet && reply.Code < http.StatusMultipleChoices && s.strike("lost_reply", region, "")
	})
	if lost {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // the caller may be gone
}
