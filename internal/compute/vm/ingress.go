package vm

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/compute/azrest"
)

var privateRanges = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}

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
			if azrest.Is(r.Access, "Allow") && azrest.Is(r.Direction, "Inbound") && !b.mayLetIn(source) {
				return &compute.Error{Kind: compute.Invalid, Code: "OpenSecurityGroup",
					Message: fmt.Sprintf("its rule %s lets in %s, which is not among the target's ingress_ranges", rule.Name, source)}
			}
		}
	}
	return nil
}

// mayLetIn is true of a rule's source that is private, or within the target's ranges. A source is a
// range, an address or one of Azure's service tags.
func (b *Backend) mayLetIn(source string) bool {
	from, err := netip.ParsePrefix(source)
	if address, addressErr := netip.ParseAddr(source); addressErr == nil {
		from, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return azrest.Is(source, "", "VirtualNetwork", "AzureLoadBalancer")
	}
	return slices.ContainsFunc(slices.Concat(privateRanges, b.target.IngressRanges), func(text string) bool {
		allowed := netip.MustParsePrefix(text) // the configuration has been checked
		return allowed.Bits() <= from.Bits() && allowed.Contains(from.Addr())
	})
}
