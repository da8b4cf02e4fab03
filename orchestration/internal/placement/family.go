package placement

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ebb/ebb/orchestration/internal/billing"
	"github.com/ebb/ebb/orchestration/internal/family"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

// These change a family's row by the rules of package family, and wake the jobs that have news by that.

// changeFamily does nothing for a job with no kin. A lost wake-up only delays a job, which also polls.
func (p Placer) changeFamily(ctx context.Context, j *rows.Job, change func(*rows.Family) (changed bool, wake []string, err error)) error {
	if j.Kin == nil {
		return nil
	}
	var wake []string
	err := rows.Update(ctx, p.Rows, rows.Families, j.Kin.Family, func(f *rows.Family) (changed bool, err error) {
		if changed, wake, err = change(f); !changed {
			wake = nil
		}
		return changed, err
	})
	for _, id := range wake {
		if id != j.ID && err == nil {
			p.BestEffort(j, p.Wake(ctx, id))
		}
	}
	return err
}

// nextInTurn are enough to wake, since each that draws wakes the next.
func (p Placer) nextInTurn(f *rows.Family) []string {
	const most = 2
	turns := family.Turns(f, p.Now())
	return turns[:min(len(turns), most)]
}

// TendFamily takes the row of its first job.
func (p Placer) TendFamily(ctx context.Context, first *rows.Job) error {
	return p.changeFamily(ctx, first, func(f *rows.Family) (bool, []string, error) {
		changed := family.Tend(f, first)
		if concernsAll := f.Canceled || family.IsOverdrawn(f); !concernsAll {
			return changed, p.nextInTurn(f), nil
		} else if !changed {
			return false, nil, nil
		}
		return true, slices.Sorted(maps.Keys(f.Shares)), nil
	})
}

// EnterFamily comes before a child's own row, and does nothing after that.
func (p Placer) EnterFamily(ctx context.Context, j *rows.Job) error {
	return p.changeFamily(ctx, j, func(f *rows.Family) (bool, []string, error) {
		// A submission with the same key may have stored the job, which may even have left the family again.
		if stored, err := p.Rows.Job(ctx, j.ID); err != nil || stored != nil {
			return false, nil, err
		}
		changed, err := family.Enter(f, j, p.Now())
		return changed, nil, err
	})
}

// Claim returns what the job has drawn. Its row must be as it was last stored.
func (p Placer) Claim(ctx context.Context, j *rows.Job, claim family.Claim) (drawn float64, err error) {
	claim.Seq = j.Seq
	err = p.changeFamily(ctx, j, func(f *rows.Family) (changed bool, wake []string, _ error) {
		if drawn, changed = family.Apply(f, j.ID, claim, p.Now()); changed && f.Shares[j.ID].Use != rows.WantsNodes {
			wake = p.nextInTurn(f)
		}
		return changed, wake, nil
	})
	return drawn, err
}

// LeaveFamily is for a job that is over. The last one wakes the first.
func (p Placer) LeaveFamily(ctx context.Context, j *rows.Job) error {
	cost, _ := billing.Cost(j, j.Due) // A job with a cap has prices.
	return p.changeFamily(ctx, j, func(f *rows.Family) (bool, []string, error) {
		changed := family.Leave(f, j, takenOfCap(f, j), cost)
		if len(f.Shares) == 0 {
			return changed, []string{j.Kin.Family}, nil
		}
		return changed, p.nextInTurn(f), nil
	})
}

// takenOfCap includes the rest of a warm pool's time if a stranger has taken that. Azure bills the pool under this
// job's tags until the taker has changed them.
func takenOfCap(f *rows.Family, j *rows.Job) float64 {
	left := billing.CapLeft(j, j.Due)
	if len(j.Attempts) > 0 {
		a := j.Attempts[len(j.Attempts)-1]
		if _, isKin := f.Shares[a.Taker]; a.Taker != "" && !isKin {
			c := j.CandidateOf(a)
			rest := a.Backstop.Sub(a.LetGo) + time.Duration(j.Targets.Named(c.Target).TeardownReserve)
			left -= max(min(left, billing.CapRate(c)*rest.Hours()), 0)
		}
	}
	return j.Cap - left
}
