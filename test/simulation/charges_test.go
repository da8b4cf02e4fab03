package simulation

import (
	"cmp"
	"math"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/server/config"
	"github.com/ebb/ebb/internal/spec/catalog"
)

// The model bills disks, addresses and transfers from a price list of its own. It is as dear as
// the one on which ebb falls back, so a cap has no slack from it.

var (
	diskPerMonth = map[int]float64{64: 10.21, 1024: 135.17, 4095: 495.57}
	// leavingPerGB is for data that leaves a region. These are each on a continent of their own, and any other has the highest price.
	leavingPerGB = map[string]float64{"eastus": 0.05, "westeurope": 0.05, "japaneast": 0.08}
)

const addressPerHour, balancerPerHour, outsideEastUS = 0.005, 0.025, 2.25

// targetOf returns the target that has an account.
func (c *cloud) targetOf(account string) config.Target { return c.config.Targets[account] }

// hasBalancer is true where a pool's nodes share one way out, and false where each has its own or none.
func (c *cloud) hasBalancer(account string) bool {
	t := c.targetOf(account)
	return t.Backend == "azureml" || (t.Backend == "batch" && t.PublicIPs)
}

func (b backend) Extras(shape compute.Shape, _ catalog.Offer) compute.Extras {
	extras := compute.Extras{DiskGiB: cmp.Or(shape.DiskGB, 64)}
	if b.hasBalancer(b.account) {
		extras.Balancers = 1
	} else if b.targetOf(b.account).PublicIPs {
		extras.Addresses = shape.Nodes
	}
	return extras
}

// extrasPerHour gives the price of one node's disk and address, and that of a pool's load balancer.
func (c *cloud) extrasPerHour(account string, shape compute.Shape) (ofNode, ofPool float64) {
	t, factor := c.targetOf(account), 1.0
	if t.Region != "eastus" {
		factor = outsideEastUS
	}
	ofNode = factor * diskPerMonth[cmp.Or(shape.DiskGB, 64)] / 730
	if c.hasBalancer(account) {
		ofPool = balancerPerHour + factor*addressPerHour
	} else if t.PublicIPs {
		ofNode += factor * addressPerHour
	}
	return ofNode, ofPool
}

// chargeExtras counts an evicted node too, whose disk stays for as long as it is listed.
func (c *cloud) chargeExtras(p *pool) {
	if ofNode, ofPool := c.extrasPerHour(p.account, p.shape); len(p.nodes) > 0 {
		c.bill[p.stamp.Owner] += (ofNode*float64(len(p.nodes)) + ofPool) * c.now.Sub(p.billedTo).Hours()
	}
}

// transfer moves a tick's worth of data, if the agents can draw the credits. Until the job's code starts they
// fetch, and from then on they send. Azure bills it whatever they have been told.
func (c *cloud) transfer(k *work) (moved bool) {
	gb, fetches := float64(k.megabytes)*agentTick.Seconds()/1000, k.status.Started.IsZero()
	if k.Allowance != nil && gb > 0 && !c.draw(k, gb, fetches) {
		return false
	}
	from, to := c.targetOf(k.account).Region, c.config.RegionOfStorage()
	if fetches {
		from, to = to, from
	}
	if from != to {
		usd := gb * cmp.Or(leavingPerGB[from], 0.16)
		c.bill[k.ID] += usd
		c.transferBill[k.ID] += usd
	}
	return true
}

func (c *cloud) draw(k *work, gb float64, fetches bool) bool {
	price := k.Allowance.SendPrice
	if fetches {
		price = k.Allowance.FetchPrice
	}
	if raised, _ := c.get(k, node.AllowanceBlob); k.Allowance.Raise(raised) {
		k.refusedAt, k.raiseIsUnchecked = time.Time{}, true
	}
	if k.raiseIsUnchecked {
		c.checkRaise(k)
	}
	drawn, _ := c.get(k, node.CreditsBlob)
	need := int(math.Ceil(gb * price / node.CreditUSD))
	if k.Allowance.Credits > 0 && int64(len(drawn)+need) > k.Allowance.Limit(k.sending) {
		k.refusedAt = cmp.Or(k.refusedAt, c.now)
		return false
	}
	c.put(k, node.CreditsBlob, append(drawn, make([]byte, need)...))
	return true
}

// waitsForMore is for agents that could not draw.
func (c *cloud) waitsForMore(k *work) bool {
	return k.Allowance.MayRise(c.now, c.now.Sub(k.refusedAt), k.Times)
}

// checkRaise holds that the cap would pay for all of a higher allowance, and for the nodes until their backstop, if ebb died now.
// If the cap is being lowered meanwhile, that must be true of the old one now, and of the new one once ebb has confirmed it.
func (c *cloud) checkRaise(k *work) {
	p, maxCost := c.pools[k.Pool], c.checks.capInForce(k.ID, float64(c.checks.view(k.ID).Spec.MaxCost))
	k.raiseIsUnchecked = c.checks.oldCapHolds[k.ID]
	if p == nil || p.deleting || maxCost == 0 {
		return
	}
	size, _ := catalog.Lookup(p.shape.Size.Name)
	ofNode, ofPool := c.extrasPerHour(p.account, p.shape)
	rate := (size.HourlyUSD*c.priceFactor(p.account)+ofNode)*float64(len(p.nodes)) + ofPool
	drawn, _ := c.get(k, node.CreditsBlob)
	unspent := float64(k.Allowance.Credits-int64(len(drawn))) * node.CreditUSD
	if worst := c.bill[k.ID] + unspent + rate*p.stamp.Expires.Add(evaluateEvery+slowestDelete).Sub(p.billedTo).Hours(); worst > maxCost {
		c.checks.broke("P6", "job %s has an allowance with which it could cost $%.4f, above its max_cost of $%.4f", k.ID, worst, maxCost)
	}
}
