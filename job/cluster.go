package job

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebb/ebb/internal/plumbing/lazyregexp"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/internal/spec/document"
)

// ClusterSpec describes a lasting pool that many jobs share. docs/reference/clusters.md
// explains each field.
type ClusterSpec struct {
	Target string `json:"target,omitempty"`
	// Existing names a pool or compute that ebb uses, but never changes or deletes.
	Existing string `json:"existing,omitempty"`
	Size     string `json:"size,omitempty"`
	Spot     bool   `json:"spot,omitempty"`
	MinNodes int    `json:"min_nodes,omitempty"`
	MaxNodes int    `json:"max_nodes,omitempty"`
	// Idle is how long a node waits for work before it goes.
	Idle        Duration          `json:"idle,omitempty"`
	Tags        map[string]string `json:"tags,omitempty"`
	Description string            `json:"description,omitempty"`
	AKS         AKSCluster        `json:"aks,omitzero"`
	AzureML     AzureMLCluster    `json:"azureml,omitzero"`
}

// AKSCluster is what only a cluster on AKS has.
type AKSCluster struct {
	// GPUDriver is "install" (the default), or "none" with NVIDIA's GPU Operator.
	GPUDriver string `json:"gpu_driver,omitempty"`
}

// AzureMLCluster is what only a cluster on Azure ML has.
type AzureMLCluster struct {
	AdminUser string `json:"admin_user,omitempty"`
	// SSHKey is a public key. PasswordSecret names one of the target's secrets.
	SSHKey         string `json:"ssh_key,omitempty"`
	PasswordSecret string `json:"password_secret,omitempty"`
	// Subnet is a resource id, which replaces the target's.
	Subnet    string `json:"subnet,omitempty"`
	PublicSSH bool   `json:"public_ssh,omitempty"`
}

// Cluster is a named ClusterSpec and what has become of it.
type Cluster struct {
	Name string `json:"name"`
	ClusterSpec
	// Pool is its name in Azure.
	Pool string `json:"pool"`
	// State is "creating", "updating", "ready", "failed", "deleting" or "deleted".
	State   string `json:"state"`
	Message string `json:"message"`
	// Nodes is how many bill now, or nil if Azure could not be asked.
	Nodes *int `json:"nodes"`
	// USDPerNodeHour includes a node's share of disks, addresses and load balancers. It is nil if unknown.
	USDPerNodeHour *float64 `json:"usd_per_node_hour"`
	// Jobs has the ids of those that run or wait on it.
	Jobs      []string  `json:"jobs"`
	CreatedAt time.Time `json:"created_at"`
}

var (
	poolName  = lazyregexp.New(`^[A-Za-z][A-Za-z0-9-]{0,31}$`)
	adminName = lazyregexp.New(`^[a-z_][a-z0-9_-]{0,31}$`)
	publicKey = lazyregexp.New(`^(ssh-|ecdsa-)[\w@.-]+ [A-Za-z0-9+/=]{32,}( \PC*)?$`)
	subnetID  = lazyregexp.New(`(?i)^/subscriptions/[\w-]+/resourceGroups/[^/?#]+/providers/Microsoft\.Network/virtualNetworks/[\w.-]+/subnets/[\w.-]+$`)
)

// ParseCluster reads a cluster from YAML or JSON, as Parse reads a job.
func ParseCluster(data []byte) (ClusterSpec, error) {
	var s ClusterSpec
	const password = "a password would be stored and shown; put it in Key Vault and name it in azureml.password_secret"
	doc := document.Decode(data, &s, map[string]string{
		"azureml.password": password, "azureml.admin_password": password, "admin_user_password": password,
		"vm_size": `ebb calls it "size"`, "vm_priority": `ebb calls it "spot"`, "idle_seconds_before_scaledown": `ebb calls it "idle"`,
	})
	if !doc.Unreadable {
		s.normalise(doc)
	}
	return s, errorsOf(doc)
}

func (s *ClusterSpec) normalise(doc *document.Result) {
	checkLabel(doc, "description", s.Description, 256)
	if s.Existing != "" {
		if !poolName.MatchString(s.Existing) {
			doc.Add("existing", "must be the name of a node pool or a compute")
		}
		for _, field := range []string{"size", "spot", "min_nodes", "max_nodes", "idle", "tags", "aks", "azureml"} {
			if doc.Has(field) {
				doc.Add(field, "ebb changes nothing on an existing pool; remove it")
			}
		}
		return
	}
	size, err := catalog.Resolve(strings.TrimSpace(s.Size))
	if s.Size != "" && err != nil {
		doc.Add("size", "%v", err)
	}
	s.Size = size.Name
	most := s.MaxNodes
	if most < 1 || most > maxNodes {
		doc.Add("max_nodes", "required: from 1 to %d", maxNodes)
		most = maxNodes
	}
	between(doc, "min_nodes", s.MinNodes, 0, most)
	between(doc, "idle", s.Idle, Duration(time.Second), day)
	checkTags(doc, s.Tags)
	for _, name := range slices.Sorted(maps.Keys(s.Tags)) {
		if name == "" || strings.HasPrefix(strings.ToLower(name), "ebb-") || strings.ContainsAny(name, `<>%&\?/`) {
			doc.Add("tags."+name, `a tag's name starts with no "ebb-", and has none of < > %% & \ ? /`)
		}
	}
	choose(doc, "aks.gpu_driver", &s.AKS.GPUDriver, "install", "none")
	s.AzureML.normalise(doc)
}

func (a *AzureMLCluster) normalise(doc *document.Result) {
	a.SSHKey = strings.TrimSpace(a.SSHKey)
	switch login := a.SSHKey != "" || a.PasswordSecret != ""; {
	case a.AdminUser == "" && (login || a.PublicSSH):
		doc.Add("azureml.admin_user", "required with ssh_key, password_secret and public_ssh")
	case a.AdminUser != "" && (!login || !adminName.MatchString(a.AdminUser)):
		doc.Add("azureml.admin_user", "must be a Linux user's name, with ssh_key or password_secret")
	}
	if a.SSHKey != "" && !publicKey.MatchString(a.SSHKey) {
		doc.Add("azureml.ssh_key", "must be the one line of a .pub file, and never a private key")
	}
	if a.Subnet != "" && !subnetID.MatchString(a.Subnet) {
		doc.Add("azureml.subnet", "must look like /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/VNET/subnets/SUBNET")
	}
}
