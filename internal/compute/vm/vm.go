// Package vm runs jobs on single virtual machines: cloud-init arms each one's
// backstop, and a managed Run Command starts the agent.
package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/ebb/ebb/internal/catalog"
	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/compute/azrest"
	"github.com/ebb/ebb/internal/config"
	"github.com/ebb/ebb/job"
)

const (
	// maxVMs keeps one job's looks well inside Resource Manager's 25 reads a second.
	maxVMs         = 64
	networkVersion = "?api-version=2023-11-01"
)

// Client holds the tokens that all targets share.
type Client struct {
	azure     *azrest.Client
	factories azrest.PerSubscription[*armcompute.ClientFactory]
}

// NewClient contacts nothing.
func NewClient(azure *azrest.Client) *Client { return &Client{azure: azure} }

// Backend is one target.
type Backend struct {
	*Client
	target config.Target
	group  string
}

// For returns the back end of a target.
func (c *Client) For(t config.Target) *Backend {
	return &Backend{c, t, azrest.Segment(t.ResourceGroup, "resourceGroups")}
}

func (b *Backend) factory() *armcompute.ClientFactory {
	return b.factories.For(b.azure, b.target.ResourceGroup, armcompute.NewClientFactory)
}

// nameOf names a pool's VM. Its disk, NIC and address start with the same name.
func nameOf(pool string, rank int) string { return fmt.Sprintf("%s-vm%d", pool, rank) }

// each makes a call for every rank, side by side, and returns their errors.
func each(count int, call func(rank int) error) []error {
	errs, slots := make([]error, count), make(chan struct{}, 16)
	panics := make([]any, count)
	var calls sync.WaitGroup
	for rank := range count {
		slots <- struct{}{}
		calls.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					panics[rank] = fmt.Sprintf("%v\n%s", value, debug.Stack())
				}
				<-slots
			}()
			errs[rank] = azrest.Sorted(call(rank))
		})
	}
	calls.Wait()
	// In a goroutine of its own, a panic would end the process. The caller can survive one.
	if value := cmp.Or(panics...); value != nil {
		panic(value)
	}
	return errs
}

// joined is a refusal only if every call was refused, as only then is nothing changed.
func joined(errs []error) error {
	first := slices.IndexFunc(errs, func(err error) bool { return err != nil })
	if first < 0 {
		return nil
	} else if slices.ContainsFunc(errs, func(err error) bool { return compute.Refusal(err) == nil }) {
		return errors.New(errs[first].Error())
	}
	return errs[first]
}

// Backstop implements compute.Backend.
func (b *Backend) Backstop() string {
	if b.target.NoBackstop {
		return "none: with ebb down, the VMs bill until somebody deletes them"
	}
	return "each VM deletes itself through its identity at the job's deadline, unless it has been shut down"
}

// Quota implements compute.Backend.
func (b *Backend) Quota(ctx context.Context, shapes []compute.Shape) ([]*job.Quota, error) {
	return b.azure.VMQuota(ctx, b.target, shapes)
}

// Offers are the subscription's own.
func (b *Backend) Offers(ctx context.Context) (catalog.Offers, error) {
	return b.azure.VMOffers(ctx, b.target)
}

// Check implements compute.Backend.
func (b *Backend) Check(shape compute.Shape, spec job.Spec) job.FieldErrors {
	var p compute.Problems
	p.Common(spec, Traits)
	p.When(shape.Nodes > maxVMs, "nodes", "the back end vm makes at most %d; use a target on batch", maxVMs)
	_, err := imageOf(shape)
	p.When(err != nil, "os_image", "%v", err)
	p.When(shape.OSImage == "" && shape.Plan.Name == "" && !azrest.DefaultImageFits(shape.Size), "size", "the default image %s does not suit %s; set os_image", azrest.HPCImage, shape.Size.Name)
	p.When(shape.OSImage == "" && shape.Plan.Name == "" && shape.DiskGB > 0 && shape.DiskGB < azrest.HPCImageGB, "disk_gb", "the default image needs at least %d", azrest.HPCImageGB)
	p.When(shape.PublicHead && len(b.target.IngressRanges) == 0, "dask.public_ingress", "the target names no ingress_ranges, so its scheduler can be reached only from its own network")
	return job.FieldErrors(p)
}

// Room implements compute.Disks. A job works on the OS disk.
func (b *Backend) Room(shape compute.Shape, _ *int) (int, string) {
	image, _ := imageOf(shape) // Check reports a bad one
	return azrest.RoomOnOSDisk(shape, azrest.Mentions(azrest.Value(image.Offer), "hpc")), "set disk_gb"
}

// checkIngress refuses a security group that lets in more than the target's
// ranges. Whoever reaches Dask's dashboard can read what the cluster does.
func (b *Backend) checkIngress(ctx context.Context) error {
	var group struct {
		Properties struct {
			SecurityRules []struct {
				Name       string
				Properties struct {
					Access, Direction, SourceAddressPrefix string
					SourceAddressPrefixes                  []string
				}
			}
		}
	}
	if err := b.azure.ARM.Do(ctx, http.MethodGet, azrest.Host+b.target.SecurityGroup+networkVersion, nil, &group); err != nil {
		return err
	}
	for _, rule := range group.Properties.SecurityRules {
		r := rule.Properties
		for _, source := range append(r.SourceAddressPrefixes, r.SourceAddressPrefix) {
			if azrest.Is(r.Access, "Allow") && azrest.Is(r.Direction, "Inbound") && !b.named(source) {
				return &compute.Error{Kind: compute.Invalid, Code: "OpenSecurityGroup",
					Message: fmt.Sprintf("its rule %s lets in %s, which is not among the target's ingress_ranges", rule.Name, source)}
			}
		}
	}
	return nil
}

func (b *Backend) named(source string) bool {
	from, err := netip.ParsePrefix(source)
	if address, notOne := netip.ParseAddr(source); notOne == nil {
		from, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return azrest.Is(source, "", "VirtualNetwork", "AzureLoadBalancer")
	}
	return slices.ContainsFunc(append([]string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}, b.target.IngressRanges...), func(text string) bool {
		allowed := netip.MustParsePrefix(text) // the configuration has been checked
		return allowed.Bits() <= from.Bits() && allowed.Contains(from.Addr())
	})
}

// Doctor checks the target, and creates nothing.
func (b *Backend) Doctor(ctx context.Context) []job.Check {
	arm, t := b.azure.ARM, b.target
	checks := []job.Check{
		arm.CheckProvider(ctx, t.ResourceGroup, "Microsoft.Compute"),
		arm.CheckRole(ctx, t.ResourceGroup, "Microsoft.Compute/virtualMachines/write", "Virtual Machine Contributor"),
		arm.CheckSubnetRole(ctx, t),
		arm.CheckIdentityRole(ctx, t),
		arm.CheckOutbound(ctx, t),
	}
	if t.PublicIPs || len(t.IngressRanges) > 0 {
		checks = append(checks, arm.CheckRole(ctx, t.ResourceGroup, "Microsoft.Network/publicIPAddresses/write", "Network Contributor"))
	}
	if t.SecurityGroup != "" {
		check := azrest.Passed("security group", "from outside, it lets in only %v", t.IngressRanges)
		if err := b.checkIngress(ctx); err != nil {
			check = azrest.Failed("security group", err, "remove the rule, or name its range in ingress_ranges; and let ebb's identity read the group")
		}
		checks = append(checks, check)
	}
	if t.NoBackstop {
		checks = append(checks, azrest.Warned("backstop", b.Backstop(), "let the nodes' identity read and delete VMs in the group, and remove no_backstop"))
	}
	return append(checks, azrest.CheckQuotas(ctx, b, t)...)
}
