package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/spec/catalog"
	"github.com/ebb/ebb/job"
)

const (
	evaluateEvery = time.Minute
	slowestDelete = 40 * time.Second
	spotShare     = 0.3
)

// cloud models pools: how they grow, fail, bill, obey their backstop and go.
type cloud struct {
	*world
	pools map[string]*pool
	works map[string]*work
	// records has the work that has ended where Azure keeps it for good.
	records map[string]compute.Work
	// unfinished has the pools whose create was cut short, and which may be asked for once more.
	unfinished map[string]bool
	// errorText is what failed work has printed.
	errorText string
	// bill is dollars by the job whose stamp a pool carried.
	bill map[string]float64
	// transferBill is the part of that for transfers between regions.
	transferBill map[string]float64
	// fate may pick a new pool's fault, in place of chance.
	fate func(compute.Shape) string
	// indexFails picks the indexes of an array that exit with 1.
	indexFails func(int) bool
	// loseIndex is drawn once by a worker that never hears the reply.
	loseIndex string
	// account is what agents say of the changes that they do not send.
	account node.Save
	// sendingSticks has agents make no progress with their outputs, and never give up.
	sendingSticks bool
	// beatsAreLost keeps the agents' signs of life from Blob Storage.
	beatsAreLost bool
	// slowerBoot is added to the time for which a node bills before it is ready.
	slowerBoot time.Duration
	// built is when Azure ML has built the environment.
	built time.Time
	// regions are by name. An account with none has the catalogue's prices, and coreQuota.
	regions map[string]*region
	// quotaUnread counts, by account, the readings of quota that have failed or are under way.
	quotaUnread      map[string]int
	slowerAllocation time.Duration
	// coreQuota is 0 when unknown.
	coreQuota int
	// quotaLag is how long the nodes of a deleted pool still count against it, and lagging how many do.
	quotaLag       time.Duration
	quickestDelete time.Duration
	lagging        int
}

type pool struct {
	name, account string
	shape         compute.Shape
	stamp         compute.Stamp
	fate          string
	nodes         []compute.Node
	refusal       *compute.Error
	steady        bool
	deleting      bool
	billedTo      time.Time
	// wanted is when a scaled pool last had work, or a node that was coming.
	wanted time.Time
	// partial means that one of the VMs has not been asked for.
	partial bool
	// changingUntil is how long Azure ML hides the nodes after a new stamp.
	changingUntil time.Time
	// cluster is set on the pool of a named cluster.
	cluster *job.ClusterSpec
}

func newCloud(w *world) *cloud {
	return &cloud{world: w, regions: map[string]*region{}, quotaUnread: map[string]int{}, pools: map[string]*pool{}, works: map[string]*work{}, records: map[string]compute.Work{}, unfinished: map[string]bool{}, bill: map[string]float64{}, transferBill: map[string]float64{}, indexFails: func(int) bool { return false }}
}

// charge brings a pool's bill up to now. It comes before every change.
func (c *cloud) charge(p *pool) {
	size, _ := catalog.Lookup(p.shape.Size.Name)
	rate := size.HourlyUSD * c.priceFactor(p.account)
	if p.shape.Spot {
		rate *= spotShare
	}
	for _, n := range p.nodes {
		if n.State != compute.Evicted {
			c.bill[p.stamp.Owner] += rate * c.now.Sub(p.billedTo).Hours()
		}
	}
	c.chargeExtras(p)
	p.billedTo = c.now
}

func (c *cloud) billingNodes() (n int) {
	for _, p := range c.pools {
		n += len(p.nodes)
	}
	return n
}

// later changes a pool, unless it is going by then.
func (c *cloud) later(p *pool, d time.Duration, change func()) {
	c.after(d, func() {
		if !p.deleting {
			c.charge(p)
			change()
		}
	})
}

func (c *cloud) create(account, name string, shape compute.Shape, stamp compute.Stamp) *pool {
	p := &pool{name: name, account: account, shape: shape, stamp: stamp, billedTo: c.now}
	switch p.fate = c.fateInRegion(p); {
	case p.fate != "":
	case c.fate != nil:
		p.fate = c.fate(shape)
	case c.queuesWork(account) && c.chance(c.chaos.capacity):
		p.fate = "straggler"
	case c.chance(c.chaos.capacity):
		p.fate = []string{"capacity", "partial"}[c.rand.IntN(2)]
	case c.chance(c.chaos.quota):
		p.fate = "quota"
	case c.chance(c.chaos.unusable):
		p.fate = "unusable"
	}
	c.pools[name] = p
	if c.queuesWork(account) {
		c.runLogicApp(p)
	}
	if c.traits(account).Contained() {
		c.scale(p)
		return p
	}
	c.later(p, c.allocationTime(), func() { c.allocate(p) })
	var evaluate func()
	evaluate = func() {
		c.evaluate(p)
		c.later(p, evaluateEvery, evaluate)
	}
	c.later(p, evaluateEvery, evaluate)
	return p
}

func (c *cloud) allocationTime() time.Duration {
	return 5*time.Second + c.upTo(15*time.Second) + c.slowerAllocation
}

func (c *cloud) allocate(p *pool) {
	count := p.shape.Nodes
	if p.partial {
		count--
	}
	p.steady = true
	switch p.fate {
	case "straggler":
		// The last node comes late, and Azure gives no error meanwhile.
		count, p.fate = count-1, "stalled"
		c.later(p, c.upTo(10*time.Minute), func() { c.addNodes(p, p.shape.Nodes) })
	case "quota":
		count, p.refusal = 0, &compute.Error{Kind: compute.Quota, Code: "AccountCoreQuotaReached"}
	case "capacity":
		count, p.refusal = 0, &compute.Error{Kind: compute.Capacity, Code: "AllocationFailed"}
	case "partial":
		count, p.refusal = count-1, &compute.Error{Kind: compute.Capacity, Code: "AllocationFailed"}
	case "stalled":
		count = 0
	}
	if !c.now.Before(p.stamp.Expires) && !c.traits(p.account).Contained() {
		count = 0
	}
	c.addNodes(p, count)
}

// addNodes brings the pool up to that many.
func (c *cloud) addNodes(p *pool, count int) {
	for i := len(p.nodes); i < count; i++ {
		p.nodes = append(p.nodes, compute.Node{ID: fmt.Sprint("node", i), Allocated: c.now})
		c.later(p, 10*time.Second+c.upTo(30*time.Second)+c.slowerBoot, func() {
			switch {
			case i >= len(p.nodes) || p.nodes[i].State != compute.Coming || i == 0 && p.fate == "never boots":
			case i == 0 && p.fate == "unusable":
				p.nodes[i].State, p.nodes[i].Detail = compute.Broken, "it is unusable"
			default:
				p.nodes[i].State = compute.Ready
			}
		})
	}
}

// evaluate is the backstop.
func (c *cloud) evaluate(p *pool) {
	if c.now.Before(p.stamp.Expires) || len(p.nodes) == 0 || !p.steady {
		return
	}
	if c.traits(p.account).EvictionDeletes {
		c.remove(p, "the backstop")
		return
	}
	c.drain(p, "the backstop")
	c.after(c.upTo(slowestDelete), func() { // a delete does not hold back nodes that are leaving
		c.charge(p)
		p.nodes, p.steady = nil, true
	})
}

func (c *cloud) drain(p *pool, by string) {
	c.charge(p)
	c.interrupt(p.name, by)
	p.steady = false
	for i := range p.nodes {
		if p.nodes[i].State != compute.Evicted {
			p.nodes[i].State = compute.Leaving
		}
	}
}

func (c *cloud) evict(p *pool) {
	c.charge(p)
	p.nodes[len(p.nodes)-1].State = compute.Evicted
	c.interrupt(p.name, "")
	if c.traits(p.account).EvictionDeletes {
		c.forgetIfEvicted(p)
	}
}

// remove deletes a pool, which takes a while.
func (c *cloud) remove(p *pool, by string) {
	c.drain(p, by)
	p.deleting = true
	c.after(max(c.upTo(slowestDelete), c.quickestDelete), func() {
		c.charge(p)
		c.forget(p)
		gone := len(p.nodes)
		p.nodes = nil // A scale-down that ends later must not bill them.
		c.lagging += gone
		c.after(c.quotaLag, func() { c.lagging -= gone })
	})
}

func (c *cloud) forget(p *pool) {
	delete(c.pools, p.name)
	if c.traits(p.account).WorkGoesWithPool {
		maps.DeleteFunc(c.works, func(_ string, k *work) bool { return k.Pool == p.name })
	}
}

// backend is one account of the cloud.
type backend struct {
	*cloud
	account string
}

func (backend) Check(compute.Shape, job.Spec) job.FieldErrors { return nil }
func (backend) Backstop() string                              { return "modelled" }

func (b backend) Quota(ctx context.Context, shapes []compute.Shape) ([]*job.Quota, error) {
	quotas := make([]*job.Quota, len(shapes))
	b.quotaUnread[b.account]++
	return quotas, b.call(ctx, "azure", "quota", false, func() error {
		b.quotaUnread[b.account]--
		for i := 0; i < len(shapes) && b.regions[b.account] != nil; i++ {
			quotas[i] = b.quotaInRegion(b.regions[b.account], shapes[i])
		}
		for i := 0; i < len(shapes) && b.coreQuota > 0; i++ {
			size := shapes[i].Size
			quotas[i] = &job.Quota{Family: size.Family, Need: size.VCPUs * shapes[i].Nodes, Limit: b.coreQuota, Left: b.coreQuota - size.VCPUs*(b.billingNodes()+b.lagging)}
		}
		return nil
	})
}

func (b backend) CreatePool(ctx context.Context, name string, shape compute.Shape, stamp compute.Stamp) (string, error) {
	return "", b.call(ctx, "azure", "create pool", true, func() error {
		p := b.pools[name]
		switch {
		case b.unfinished[name]:
			b.createRest(b.account, name, shape, stamp)
			return nil
		case p != nil:
			b.checks.poolCreated(p)
			return nil
		}
		p = b.create(b.account, name, shape, stamp)
		b.checks.poolCreated(p)
		if b.traits(b.account).EvictionDeletes {
			return b.cutShort(p)
		}
		return nil
	})
}

func (b backend) StampPool(ctx context.Context, name string, shape compute.Shape, stamp compute.Stamp) error {
	if b.queuesWork(b.account) {
		return b.putStamp(ctx, name, shape, stamp)
	}
	return b.call(ctx, "azure", "stamp pool", true, func() error {
		p := b.pools[name]
		if p == nil || p.deleting || !p.steady {
			return &compute.Error{Kind: compute.Busy, Code: "OperationInvalidForCurrentState"}
		}
		b.charge(p)
		p.stamp = stamp
		if b.evaluate(p); p.steady { // Azure shows a resize, though no node moves
			p.steady = false
			b.later(p, b.upTo(3*time.Second), func() { p.steady = true; b.evaluate(p) })
		}
		return nil
	})
}

func (b backend) Pool(ctx context.Context, ref compute.Ref) (seen compute.Pool, err error) {
	err = b.call(ctx, "azure", "get pool", false, func() error {
		switch p := b.pools[ref.Pool]; {
		case p == nil:
		case b.now.Before(p.changingUntil) && !p.deleting:
			seen = compute.Pool{Exists: true, NodesHidden: true}
		default:
			seen = compute.Pool{Exists: true, Deleting: p.deleting, Steady: p.steady, Nodes: slices.Clone(p.nodes), Refusal: p.refusal, Partial: p.partial}
			if b.traits(p.account).Way != compute.Workload {
				seen.Backstop = p.stamp.Expires
			}
			for i := 0; i < len(seen.Nodes) && b.queuesWork(p.account); i++ {
				seen.Nodes[i].Allocated = time.Time{} // Azure ML gives only counts.
			}
		}
		return nil
	})
	return seen, err
}

func (b backend) DeletePool(ctx context.Context, ref compute.Ref) error {
	name := ref.Pool
	return b.call(ctx, "azure", "delete pool", true, func() error {
		p := b.pools[name]
		if p == nil || p.deleting {
			return nil
		}
		b.checks.poolDeleted(p)
		b.remove(p, "ebb's delete of the pool")
		return nil
	})
}

func (b backend) List(ctx context.Context) (found []compute.Resource, err error) {
	err = b.call(ctx, "azure", "list", false, func() error {
		for _, name := range slices.Sorted(maps.Keys(b.pools)) {
			if p := b.pools[name]; p.account == b.account {
				found = append(found, compute.Resource{Kind: "pool", Name: name, Stamp: p.stamp, Deleting: p.deleting, Size: p.shape.Size.Name, Nodes: len(p.nodes)})
			}
		}
		if traits := b.traits(b.account); traits.KeepsRecord || traits.WorkGoesWithPool {
			return nil
		}
		for _, name := range slices.Sorted(maps.Keys(b.works)) {
			if k := b.works[name]; k.account == b.account {
				found = append(found, compute.Resource{Kind: "work", Name: name, Stamp: k.Stamp, Deleting: k.seen.State == compute.Deleting})
			}
		}
		return nil
	})
	return found, err
}

func (b backend) Drain(_ context.Context, name string) error {
	b.checks.broke("P5", "pool %s was drained, and no pool here is opted in", name)
	return nil
}
