package azure

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ebb/ebb/internal/plumbing/lazyregexp"
	"github.com/ebb/ebb/internal/simulator/kube"
	"github.com/ebb/ebb/internal/spec/catalog"
)

var agentPoolName = lazyregexp.New(`^[a-z][a-z0-9]{0,11}$`)

type agentPool struct {
	id, state  string
	region     string
	properties object
	hosts      []*host
	// extrasPerHour is what each node's disk and address cost.
	extrasPerHour float64
	// operation is the one under way. lastingFault is the kind of a fault that has struck the pool.
	operation    *operation
	lastingFault string
	growAt       time.Time
	version      int
}

// aksFailure has AKS's own shape, with no "error" around it.
func aksFailure(status int, code, message string) answer {
	return answer{status: status, body: object{"code": code, "details": nil, "message": message, "subcode": ""}}
}

func (s *Sim) routeAKS(c call, r resource) answer {
	p := s.agentPools[c.key()]
	switch route := c.Method + " " + r.rest; {
	case route == "GET ":
		return ok(object{"id": c.URL.Path, "location": c.region, "properties": object{
			"currentKubernetesVersion": "1.34.3", "aadProfile": object{"managed": true}, "autoUpgradeProfile": object{"nodeOSUpgradeChannel": "None"},
			"securityProfile": object{"workloadIdentity": object{"enabled": true}},
		}})
	case route == "POST listClusterUserCredential":
		kubeconfig := fmt.Sprintf("apiVersion: v1\nclusters:\n- name: %s\n  cluster:\n    server: https://%[1]s%s:443\n    certificate-authority-data: %s\nusers:\n- user: {exec: {command: kubelogin}}\n",
			r.name, ".hcp."+c.region+kubeDomain, base64.StdEncoding.EncodeToString(authority()))
		return ok(object{"kubeconfigs": []object{{"name": "clusterUser", "value": []byte(kubeconfig)}}})
	case route == "GET agentPools":
		return c.armPage(under(c, s.agentPools, (*agentPool).view))
	case path.Dir(r.rest) != "agentPools":
		return c.unknown()
	case c.Method != http.MethodGet && s.strike("busy", c.region, ""):
		return aksFailure(http.StatusConflict, "EtagMismatch", "Operation is not allowed: Another operation is in progress")
	case c.Method == http.MethodPut:
		return s.putAgentPool(c, p)
	case p == nil && c.Method == http.MethodDelete:
		return answer{status: http.StatusNoContent}
	case p == nil:
		return aksFailure(http.StatusNotFound, "NotFound", "Could not find the agentpool: "+path.Base(r.rest))
	case c.Method == http.MethodDelete:
		if p.state != "Deleting" {
			p.state, p.operation = "Deleting", &operation{doneAt: s.after(1)}
		}
		for _, h := range p.hosts {
			s.retire(h, 0.9)
		}
		return s.accepted(c, http.StatusAccepted, nil, "ContainerService", p.operation)
	case c.Method == http.MethodGet:
		return ok(p.view())
	}
	return c.unknown()
}

func (p *agentPool) size() string { return dig[string](p.properties, "vmSize") }
func (p *agentPool) spot() bool   { return p.properties["scaleSetPriority"] == "Spot" }

func (p *agentPool) view() object {
	values := object{"provisioningState": p.state, "eTag": fmt.Sprint(p.version), "powerState": object{"code": "Running"}}
	if p.state != "Creating" && p.state != "Failed" {
		values["count"] = len(p.hosts)
	}
	return object{"id": p.id, "name": path.Base(p.id),
		"type": "Microsoft.ContainerService/managedClusters/agentPools", "properties": with(p.properties, values)}
}

// meetsConditions reports whether a request may change a pool that exists.
func (p *agentPool) meetsConditions(c call) bool {
	match := c.Header.Get("If-Match")
	sameVersion := match == "" || match == fmt.Sprint(p.version)
	return sameVersion && c.Header.Get("If-None-Match") != "*"
}

func (s *Sim) putAgentPool(c call, p *agentPool) answer {
	const spotLabel = "kubernetes.azure.com/scalesetpriority"
	in := with(object{"count": 1.0}, dig[object](c.body, "properties"))
	fresh := &agentPool{id: c.URL.Path, region: c.region, state: "Creating", properties: in, operation: &operation{doneAt: s.after(1)}}
	count, scaled := number(in, "count"), dig[bool](in, "enableAutoScaling")
	hasLimits := in["minCount"] != nil && number(in, "maxCount") >= max(number(in, "minCount"), 1)
	lacksLimits := scaled && !hasLimits
	switch {
	case !agentPoolName.MatchString(path.Base(c.URL.Path)) || in["mode"] != "User" || lacksLimits:
		return aksFailure(http.StatusBadRequest, "InvalidParameter", "The name, the mode or the autoscaler's limits are invalid.")
	case !sizeName.MatchString(fresh.size()):
		return aksFailure(http.StatusBadRequest, "VMSizeNotSupported", "The virtual machine size is not supported.")
	case p != nil && !p.meetsConditions(c):
		return aksFailure(http.StatusPreconditionFailed, "PreconditionFailed", "The condition of the request was not met.")
	case p != nil && p.state == "Deleting":
		return aksFailure(http.StatusConflict, "OperationNotAllowed", "Unable to perform the operation since deletion was issued.")
	case p != nil && p.operation != nil:
		return aksFailure(http.StatusConflict, "OperationNotAllowed", "Operation is not allowed because there's an in-progress node pool operation.")
	case p != nil && (p.size() != fresh.size() || p.spot() != fresh.spot()):
		return aksFailure(http.StatusBadRequest, "PropertyChangeNotAllowed", "Changing the size or the priority is not allowed.")
	case p != nil:
		p.state, p.properties, p.operation, p.lastingFault, p.version = "Updating", in, &operation{doneAt: s.after(0.5)}, "", p.version+1
		return s.accepted(c, http.StatusOK, p.view(), "ContainerService", p.operation)
	case s.refusesZones(c.region, dig[[]any](in, "availabilityZones"), fresh.size()):
		return aksFailure(http.StatusBadRequest, "AvailabilityZoneNotSupported", "The zones of the pool are not supported.")
	case s.inOtherRegion(c, dig[string](in, "vnetSubnetID")):
		return aksFailure(http.StatusBadRequest, "InvalidResourceReference", unreachableSubnet(c, dig[string](in, "vnetSubnetID")))
	case s.notOnSale(c, fresh.size()):
		return aksFailure(http.StatusBadRequest, "VMSizeNotSupported", "The virtual machine size is not supported in location '"+c.region+"'.")
	}
	if short := s.overQuota(quota{region: c.region}, fresh.id, fresh.size(), fresh.spot(), count); short != nil {
		return short.forAKS()
	}
	p = fresh
	if p.spot() {
		in["nodeLabels"] = with(dig[object](in, "nodeLabels"), object{spotLabel: "spot"})
		in["nodeTaints"] = append(dig[[]any](in, "nodeTaints"), spotLabel+"=spot:NoSchedule")
	}
	if count > 0 && (s.lacksCapacity(p.region, p.id, p.size()) || s.lacksZone(p.region, dig[[]any](in, "availabilityZones"), p.size())) {
		// The cause is only inside the message.
		p.operation.failure = object{"code": "ReconcileVMSSAgentPoolFailed", "message": "Create or update VMSS failed. SubCode: AllocationFailed. We do not have sufficient capacity for the requested VM size in this region."}
	} else if count > 0 {
		s.growAgentPool(p, count)
		if s.breaksBoot(p.region, p.size()) {
			p.lastingFault, p.operation.failure = "unusable", object{"code": "VMExtensionError_OutboundConnFail",
				"message": "Unable to establish an outbound connection from the agents."}
		}
	}
	s.agentPools[c.key()] = p
	return s.accepted(c, http.StatusCreated, p.view(), "ContainerService", p.operation)
}

func (s *Sim) growAgentPool(p *agentPool, count int) {
	p.extrasPerHour = agentExtrasPerHour(p)
	for range count {
		h := s.allocate("aks", p.region, fmt.Sprintf("aks-%s-vmss%06x", path.Base(p.id), s.serial), p.size(), p.spot())
		h.idleSince = h.idleSince.Add(s.Kubernetes.Lag)
		p.hosts = append(p.hosts, h)
	}
}

func (s *Sim) advanceAgentPool(p *agentPool) {
	p.hosts = s.remaining(p.hosts)
	switch op := p.operation; {
	case op != nil && s.now.Before(op.doneAt):
	case p.state == "Deleting":
		if len(p.hosts) == 0 {
			delete(s.agentPools, strings.ToLower(p.id))
		}
	case op != nil:
		p.state, p.operation = outcome(op.failure == nil), nil
	case p.state == "Succeeded" && dig[bool](p.properties, "enableAutoScaling"):
		s.autoscaleAgentPool(p)
	}
	for _, h := range p.hosts {
		if s.evicts(h) {
			s.retire(h, 0)
		}
	}
}

// autoscaleAgentPool waits longer than a boot before it takes an idle node, as
// Azure's ten minutes are several boots too.
func (s *Sim) autoscaleAgentPool(p *agentPool) {
	least, want := number(p.properties, "minCount"), s.load.Waiting[path.Base(p.id)]
	for _, h := range p.hosts {
		if !h.busySince.IsZero() || !h.leaveAt.IsZero() {
			want++
		}
	}
	more := min(max(want, least), number(p.properties, "maxCount")) - len(p.hosts)
	if more > 0 && !s.now.Before(p.growAt) {
		p.growAt = s.after(1)
		if s.overQuota(quota{region: p.region}, p.id, p.size(), p.spot(), more) == nil && !s.lacksCapacity(p.region, p.id, p.size()) {
			s.growAgentPool(p, more)
		}
	}
	if s.load.Waiting[path.Base(p.id)] == 0 {
		s.shrink(p.hosts, least, 2*s.Boot+2*time.Second)
	}
}

// kubeNodes are the hosts that should be in the cluster now.
func (s *Sim) kubeNodes() (nodes []kube.Node) {
	for _, p := range sorted(s.agentPools) {
		size, _ := catalog.Lookup(p.size()) // one that is not listed has no GPU
		for _, h := range slices.DeleteFunc(slices.Clone(p.hosts), func(h *host) bool { return !s.ready(h) || p.lastingFault != "" }) {
			n := kube.Node{Name: h.name, Address: h.address, Dir: h.dir, Region: p.region, Ports: size.InfiniBandPorts(),
				Labels: with(dig[object](p.properties, "nodeLabels"), object{kube.PoolLabel: path.Base(p.id), "kubernetes.io/hostname": h.name})}
			if cmp.Or(dig[string](p.properties, "gpuProfile.driver"), "Install") == "Install" {
				n.GPUs = size.GPUs
			}
			for _, taint := range dig[[]any](p.properties, "nodeTaints") {
				n.Taints = append(n.Taints, fmt.Sprint(taint))
			}
			nodes = append(nodes, n)
		}
	}
	return nodes
}
