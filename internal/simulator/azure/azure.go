// Package azure simulates, at the wire, the calls that ebb makes to Azure.
//
// It shares no request or reply type with ebb's clients, and keeps its own
// bill. Tasks are real processes. docs/reference/simulator.md says what it cannot prove.
package azure

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebb/ebb/internal/simulator/kube"
)

// The resources that exist from the start in Region, where the storage is. In gives those of another region.
// An account, a cluster, a workspace or a group of any other name works too, and has pools of its own.
const (
	Region         = "eastus"
	subscription   = "/subscriptions/00000000-0000-0000-0000-000000000000"
	ResourceGroup  = subscription + "/resourceGroups/ebbsim"
	group          = ResourceGroup + "/providers/"
	BatchAccount   = group + "Microsoft.Batch/batchAccounts/ebbsim"
	AKSCluster     = group + "Microsoft.ContainerService/managedClusters/ebbsim"
	Workspace      = group + "Microsoft.MachineLearningServices/workspaces/ebbsim"
	SecurityGroup  = group + "Microsoft.Network/networkSecurityGroups/ebbsim"
	IngressRange   = "203.0.113.0/24"
	Subnet         = group + "Microsoft.Network/virtualNetworks/ebbsim/subnets/nodes"
	NodeIdentity   = group + "Microsoft.ManagedIdentity/userAssignedIdentities/nodes"
	StorageAccount = "ebbsim"
	Container      = "ebb"
	// DataAccount is somebody's own storage account, which the nodes' common identity may read.
	DataAccount = "ebbsimdata"
	NFSSource   = "ebbsimfiles.file.core.windows.net:/ebbsimfiles/data"

	Vault    = "https://ebbsim.vault.azure.net"
	Registry = "ebbsim.azurecr.io"

	signedHost = "ebbsimlogs.blob.core.windows.net"
	blobHost   = StorageAccount + ".blob.core.windows.net"
	dataHost   = DataAccount + ".blob.core.windows.net"
)

// Options configure a simulator.
type Options struct {
	// Dir holds blobs, file shares and the nodes' disks.
	Dir string
	Key string
	// Boot is about how long a boot, a delete and an autoscale interval take.
	Boot time.Duration
	// Regions are in use from the start, beside Region. An ebb that joins the simulator has a Batch target in each.
	Regions []string
	// CoreQuota is every limit on cores, until a fault sets another. 0 means ample.
	CoreQuota int
	// KeyLife, if set, cuts short the keys that sign for Blob Storage, which Azure lets last a week.
	KeyLife time.Duration
	// Azurite, if set, holds the blobs of nodes in place of the simulator.
	Azurite *Azurite
	// Kubernetes, if set, replaces the stand-in for a control plane.
	Kubernetes *Kubernetes
	// Hidden are folders of this computer that nodes lack, beside the user's own.
	Hidden []string
	// Notice, if set, is told where a job names programs or files of this computer that a real node may lack.
	Notice func(text string)
	// Observe sees every exchange with Batch and Resource Manager.
	Observe func(Exchange)
	// ObserveBlobs sees every request to Blob Storage, before it is answered.
	ObserveBlobs func(*http.Request)
	// ObserveFaults is called each time that a fault strikes.
	ObserveFaults func()
}

// Exchange is one request, under its real URL, and the reply.
type Exchange struct {
	Method, URL, ContentType string
	Request                  []byte
	Status                   int
	Reply                    []byte
}

// Sim is an http.Handler. Pools and jobs end with it; blobs and shares stay.
type Sim struct {
	Options
	machine *machine
	blobs   http.Handler
	// dataBlobs are those of DataAccount.
	dataBlobs http.Handler
	events    eventLog
	control   *http.ServeMux
	kubelet   *kube.Kubelet
	alive     context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup

	mu     sync.Mutex
	now    time.Time
	pools  map[string]*pool
	jobs   map[string]*batchJob
	faults []*fault
	serial int
	// regions are those in use, and placed has the region of an account, a cluster or a workspace by its id in lower case.
	regions []string
	placed  map[string]string
	refused map[refusal]bool
	// requests are counted by the limit that Azure would hold them to.
	requests map[string]int
	// evictions has, by its nodeVariable, when a node that was given notice goes.
	evictions map[string]time.Time
	// nodeRoles has the ids of the role assignments of the nodes' identity.
	nodeRoles map[string]bool

	// These are by resource id, in lower case.
	agentPools   map[string]*agentPool
	computes     map[string]*mlCompute
	mlJobs       map[string]*mlJob
	environments map[string]bool
	vms          map[string]*vm
	parts        map[string]*part

	// entities are those of Azure Relay, by relayKey. callers wait for a listener, by the secret in their accept's address.
	entities     map[string]*hybridConnection
	callers      map[string]*rendezvous
	relayedBytes atomic.Int64

	hosts      []*host
	activeJobs []*mlJob
	logicApps  logicApps
	// kubeJobs has the region of each Kubernetes Job by its name, since all clusters share one control plane.
	kubeJobs   map[string]string
	operations map[string]*operation
	signedLogs map[string]*tail
	load       kube.Load
	kubeUsed   bool
	billed     bill
	// storageRegion is that of ebb's storage account, if it is not Region.
	storageRegion string
}

type object = map[string]any

// New starts a simulator.
func New(o Options) (*Sim, error) {
	var err error
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	o.CoreQuota = cmp.Or(o.CoreQuota, 1_000_000)
	s := &Sim{
		Options: o, pools: map[string]*pool{}, jobs: map[string]*batchJob{}, requests: map[string]int{},
		evictions: map[string]time.Time{}, agentPools: map[string]*agentPool{},
		computes: map[string]*mlCompute{}, mlJobs: map[string]*mlJob{}, environments: map[string]bool{}, vms: map[string]*vm{}, parts: map[string]*part{},
		operations: map[string]*operation{}, signedLogs: map[string]*tail{}, nodeRoles: map[string]bool{},
		regions: []string{Region}, placed: map[string]string{}, refused: map[refusal]bool{}, kubeJobs: map[string]string{},
		logicApps: logicApps{runs: map[logicApp][]object{}}, entities: map[string]*hybridConnection{}, callers: map[string]*rendezvous{},
	}
	for _, region := range o.Regions {
		if err := CheckRegion(region); err != nil {
			return nil, err
		}
		s.place(Place{Region: region, Resources: []string{In(region).BatchAccount}})
	}
	s.alive, s.stop = context.WithCancel(context.Background())
	s.events.changed = make(chan struct{})
	s.control = s.controlRoutes()
	if err := os.RemoveAll(filepath.Join(o.Dir, "pools")); err != nil {
		return nil, err
	}
	if s.blobs, err = s.blobService(); err != nil {
		return nil, err
	}
	if s.dataBlobs, err = newBlobStore(filepath.Join(o.Dir, "data-blobs"), func(string) {}); err != nil {
		return nil, err
	}
	if s.machine, err = newMachine(o.Dir, http.HandlerFunc(s.serveNode)); err != nil {
		return nil, err
	}
	s.machine.blobs, s.machine.notice = s.blobs, o.Notice
	s.machine.computer.Hide(o.Hidden...)
	if o.Azurite != nil {
		s.machine.azurite = o.Azurite.URL
	}
	s.startKubelet()
	s.running.Go(s.keepTime)
	return s, nil
}

// keepTime moves everything on while no request does, in steps that are short beside a boot.
func (s *Sim) keepTime() {
	tick := time.Tick(min(max(s.Boot/20, 5*time.Millisecond), 50*time.Millisecond))
	for {
		select {
		case <-s.alive.Done():
			return
		case <-tick:
			s.locked(func() {})
		}
	}
}

// Isolated reports whether tasks get namespaces of their own, with no network
// but loopback.
func (s *Sim) Isolated() bool { return s.machine.isolated }

// Close ends every task.
func (s *Sim) Close() error {
	s.locked(func() {
		s.stop()
		for _, j := range s.jobs {
			j.state = "deleting"
			j.kill()
		}
	})
	s.running.Wait()
	return errors.Join(s.machine.close(), os.RemoveAll(filepath.Join(s.Dir, "pools")))
}

// locked brings everything up to the present, then runs f.
func (s *Sim) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = time.Now().UTC()
	s.chargeExtras()
	for _, p := range sorted(s.pools) {
		s.advancePool(p)
	}
	for _, j := range sorted(s.jobs) {
		s.advanceJob(j)
	}
	for _, p := range sorted(s.agentPools) {
		s.advanceAgentPool(p)
	}
	s.advanceLogicApps()
	for _, m := range sorted(s.computes) {
		s.advanceCompute(m)
	}
	for _, j := range slices.Clone(s.activeJobs) {
		s.advanceMLJob(j)
	}
	for _, v := range sorted(s.vms) {
		s.advanceVM(v)
	}
	f()
}

// after is the time that many boots from now. All of the simulator's delays are measured in boots.
func (s *Sim) after(boots float64) time.Time {
	return s.now.Add(time.Duration(boots * float64(s.Boot)))
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// ServeHTTP serves the control routes under /sim, and https://HOST/PATH of
// Azure as /azure/HOST/PATH.
func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// As on Azure, a signature is all that a request for a blob needs.
	if blob, isBlob := strings.CutPrefix(r.URL.Path, "/azure/"+blobHost+"/"); isBlob && r.URL.Query().Has("sig") {
		r.URL.Path, r.URL.RawPath = "/"+blob, ""
		s.serveBySignature(w, r)
		return
	}
	if host, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/azure/"), "/"); isRelays(host) {
		r.URL.Path, r.URL.RawPath = "/"+path, ""
		s.serveRelay(w, r, host)
		return
	}
	if !same(r.Header.Get("x-functions-key"), s.Key) {
		writeJSON(w, http.StatusUnauthorized, object{"detail": "send the simulator's key in x-functions-key"})
		return
	}
	rest, isAzure := strings.CutPrefix(r.URL.Path, "/azure/")
	if !isAzure {
		s.control.ServeHTTP(w, r)
		return
	}
	host, path, _ := strings.Cut(rest, "/")
	host = strings.TrimSuffix(host, ":443")
	r.URL.Path, r.URL.RawPath = "/"+path, ""
	// withToken serves a request only if its token is for that scope.
	withToken := func(scope string, serve http.HandlerFunc) {
		if same(r.Header.Get("Authorization"), "Bearer "+s.Key+"|"+scope) {
			serve(w, r)
			return
		}
		writeJSON(w, http.StatusUnauthorized,
			object{"error": object{"code": "InvalidAuthenticationTokenAudience", "message": "The token must be for " + scope}})
	}
	serveCall := func(w http.ResponseWriter, r *http.Request) { s.serveCall(w, r, host) }
	switch {
	case host == "prices.azure.com":
		s.servePrices(w, r)
	case host == blobHost:
		withToken(storageAudience+"/.default", s.serveBlobsToEbb)
	case host == dataHost:
		withToken(storageAudience+"/.default", s.dataBlobs.ServeHTTP)
	case host == signedHost:
		s.serveSigned(w, r)
	case "https://"+host == Vault:
		withToken(vaultAudience+"/.default", serveSecret)
	case strings.HasSuffix(host, kubeDomain):
		withToken(kubeScope, func(w http.ResponseWriter, r *http.Request) { s.serveKubernetes(w, r, regionInHost(host, kubeDomain)) })
	case host == armHost || strings.HasSuffix(host, mlDomain):
		withToken("https://management.core.windows.net//.default", serveCall)
	case strings.HasSuffix(host, batchDomain):
		withToken("https://batch.core.windows.net//.default", serveCall)
	default:
		notSimulated(w, r)
	}
}

const armHost, batchDomain = "management.azure.com", ".batch.azure.com"

func notSimulated(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusNotImplemented, object{"detail": "the simulator has no " + r.Method + " " + r.URL.Path})
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // the caller may be gone
}
