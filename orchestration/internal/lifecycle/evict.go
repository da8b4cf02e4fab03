package lifecycle

import (
	"strings"
	"time"

	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

// A warm pool gives way to a job that waits for its room, but no more pools do than that job needs.

// evictOldest makes room at a gate, which counts the pool as leaving from then on.
// It never evicts spare, the pool that the job means to take, which may be nil.
func (d *Decision) evictOldest(gate rows.Gate, spare *rows.Job) {
	for _, offer := range d.seen.Placement.Offers {
		// A pool from before the target had its limit is not counted there, but does use the target.
		usesGate := countsAt(offer, gate) || offer.CandidateOf(offer.Open()).Target == gate.Key
		if usesGate && offer != spare {
			d.do(EvictWarmPool{Of: offer.ID})
			return
		}
	}
}

// evictForQuota frees enough quota for the first candidate for which that can be done. Azure
// gives it back only once the nodes are gone, and says nothing of what is on its way. So the job
// then evicts no more until a teardown's time has passed.
func (d *Decision) evictForQuota(obstacles []obstacle) {
	if d.now.Before(d.QuotaFreedBy) {
		return
	}
	for _, o := range obstacles {
		if o.quota == nil {
			continue
		}
		if evictions := d.evictionsToFree(o.candidate, o.quota); len(evictions) > 0 {
			d.do(evictions...)
			d.QuotaFreedBy = d.now.Add(time.Duration(d.Targets.Named(o.candidate.Target).TeardownReserve))
			return
		}
	}
}

// evictionsToFree takes the oldest pools that use the quota, or none if all would not be enough.
func (d *Decision) evictionsToFree(c *rows.Candidate, quota *job.Quota) (evictions []Effect) {
	lacking := quota.Need - quota.Left
	// The tightest quota may be that of all sizes together. Spot nodes have their own.
	isFamilys := strings.EqualFold(quota.Family, c.Shape.Size.Family)
	for _, offer := range d.seen.Placement.Offers {
		theirs := offer.CandidateOf(offer.Open())
		sizeCounts := !isFamilys || theirs.Shape.Size.Family == c.Shape.Size.Family
		if theirs.Target != c.Target || theirs.Shape.Spot != c.Shape.Spot || !sizeCounts {
			continue
		}
		evictions = append(evictions, EvictWarmPool{Of: offer.ID})
		lacking -= theirs.Shape.Size.VCPUs * theirs.Shape.Nodes
		if lacking <= 0 {
			return evictions
		}
	}
	return nil
}

func (EvictWarmPool) apply(d *Decision, result Result) {
	if result.Err != nil {
		d.QuotaFreedBy = time.Time{}
	}
}
