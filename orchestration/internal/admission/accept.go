// Package admission turns a spec into a job's row, and enters the job in the indexes that others
// find it by. It also takes a job that is done out of them.
package admission

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/ebb/ebb/internal/protocol/problem"
	"github.com/ebb/ebb/internal/spec/withheld"
	"github.com/ebb/ebb/internal/store/state"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/artifacts"
	"github.com/ebb/ebb/orchestration/internal/billing"
	"github.com/ebb/ebb/orchestration/internal/calls"
	"github.com/ebb/ebb/orchestration/internal/data"
	"github.com/ebb/ebb/orchestration/internal/placement"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/services"
)

// largestNewRow leaves room in a row for attempts and events.
const largestNewRow = 600 << 10

// Desk checks, plans and accepts the jobs that people submit.
type Desk struct {
	*services.Services
	Artifacts *artifacts.Store
	Data      *data.Store
}

func (d Desk) placer() placement.Placer { return placement.Placer{Services: d.Services} }

// Submit stores a job. Once it returns without an error, the job will reach a final state, even if
// the caller fails to start its chain. repeat means that the key already had its job.
func (d Desk) Submit(ctx context.Context, s Submission) (j *rows.Job, repeat bool, err error) {
	key, err := keyOf(s)
	if err != nil {
		return nil, false, err
	}
	sent := parse(s.Spec)
	// This comes before resolve, which ties the spec's data sets to their versions of today.
	digest := sent.digest()
	// A repeat gets its job even if the configuration would refuse it now.
	if earlier, err := d.jobOfKey(ctx, key, digest); err != nil || earlier != nil {
		return earlier, true, err
	}
	j, secrets, err := d.resolve(ctx, sent, request{submission: s})
	if err != nil {
		return nil, false, err
	}
	j.Key, j.RemovesFolder = key, s.RemovesFolder
	if s.Leased {
		j.LeaseUntil = d.Now().Add(j.Lease())
	}
	if len(rows.Encode(j)) > largestNewRow {
		return nil, false, problem.New(http.StatusRequestEntityTooLarge, "the spec is above %d KiB once stored; put long scripts in workdir", largestNewRow>>10)
	}
	if j.ID, err = rows.NewID(j.Created, d.Random); err != nil {
		return nil, false, err
	}
	if err := d.claimKey(ctx, j, digest); err != nil {
		return nil, false, err
	}
	if err := d.tellOrigin(ctx, j); err != nil {
		return nil, false, err
	}
	if err := d.claimDirectory(ctx, j); err != nil {
		return nil, false, err
	}
	accepted, err := d.accept(ctx, j, secrets)
	if _, refused := errors.AsType[*problem.Error](err); refused {
		d.BestEffort(j, d.freeDirectory(ctx, j))
	}
	return accepted, false, err
}

// Check refuses what Submit would, whatever is left of a budget. It returns the project that the job would have.
func (d Desk) Check(ctx context.Context, s Submission) (project string, err error) {
	j, _, err := d.resolve(ctx, parse(s.Spec), request{submission: s})
	if err != nil {
		return "", err
	}
	return j.Spec.Project, nil
}

// accept stores a checked job, with its reservations and entries. It writes the live entry first, so that the sweep finds whatever a crash
// leaves of the rest.
func (d Desk) accept(ctx context.Context, j *rows.Job, secrets withheld.Values) (_ *rows.Job, err error) {
	if err := d.Budgets().Check(ctx, j); err != nil {
		return nil, err
	}
	if j.Spec.Launcher == "slurm" {
		if err := d.Rows.GiveNumber(ctx, j); err != nil {
			return nil, err
		}
	}
	entry := rows.Entry{Since: j.Created, Budget: j.Budget, UserBudget: j.UserBudget}
	if j.Kin != nil {
		entry.Family = j.Kin.Family
	}
	if err := d.Rows.Ensure(ctx, rows.LiveJobs, j.ID, entry); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.Budgets().Reserve(ctx, j), d.placer().EnterFamily(ctx, j)); err != nil {
		if _, refused := errors.AsType[*problem.Error](err); refused {
			d.BestEffort(j, d.Void(ctx, j.ID, entry))
		}
		return nil, err
	}
	if j.Siblings() != "" && j.Spec.Origin.Job == "" {
		if err := d.Rows.Ensure(ctx, j.Siblings(), j.ID, rows.Entry{}); err != nil {
			return nil, err
		}
	}
	if j.Withheld, err = d.StoreSecrets(ctx, j.SecretsBlob(), secrets); err != nil {
		return nil, err
	}
	j.Events = []job.Event{{Time: j.Created, Step: "accept", Message: "accepted"}}
	if err := d.Rows.Save(ctx, j); errors.Is(err, state.ErrConflict) {
		return d.writtenByTwin(ctx, j.ID)
	} else if err != nil {
		return nil, err
	}
	if !j.Blocked && j.IsGated() && j.Kin == nil {
		d.BestEffort(j, d.placer().Join(ctx, j, false))
	}
	for _, dependency := range j.Dependencies() {
		d.BestEffort(j, d.Rows.Ensure(ctx, rows.ChildrenOf(dependency.Job), j.ID, rows.Entry{}))
	}
	if j.IsSingleton() {
		d.BestEffort(j, d.stopOvertakers(ctx, j))
	}
	d.Log.Info("accepted", "job", j.ID, "step", "accept", "by", j.By)
	return j, nil
}

// writtenByTwin returns the row that a submission with the same key wrote first.
func (d Desk) writtenByTwin(ctx context.Context, id string) (*rows.Job, error) {
	j, err := d.Rows.Job(ctx, id)
	if err == nil && j != nil && j.Done() {
		// This submission has just entered it in the indexes again.
		err = d.Release(ctx, j)
	}
	if err == nil && !j.Visible() {
		return nil, problem.New(http.StatusServiceUnavailable, "the submission was interrupted; send it again")
	}
	return j, err
}

// Void ends a submission that has no job row, and frees what it reserved.
func (d Desk) Void(ctx context.Context, id string, entry rows.Entry) error {
	j := &rows.Job{V: rows.JobFormat, ID: id, Void: true, State: job.Failed, Budget: entry.Budget, UserBudget: entry.UserBudget, Created: d.Now()}
	if entry.Family != "" {
		j.Kin = &rows.Kin{Family: entry.Family}
	}
	if err := d.Rows.Save(ctx, j); errors.Is(err, state.ErrConflict) {
		return nil // The submission has finished after all.
	} else if err != nil {
		return err
	}
	return d.Release(ctx, j)
}

// Release removes a done job from every index, the list of live jobs last, so
// that the sweep finishes what a crash leaves.
func (d Desk) Release(ctx context.Context, j *rows.Job) error {
	cost, _ := billing.Cost(j, j.Due) // An unknown price counts as none.
	placer := d.placer()
	err := errors.Join(d.Budgets().Settle(ctx, j), placer.Charge(ctx, j, j.ID, cost), placer.Leave(ctx, j), placer.LeaveOldQueues(ctx, j))
	err = errors.Join(err, calls.Desk{Services: d.Services}.Clear(ctx, j), placer.LeaveFamily(ctx, j), d.Rows.NoteFolder(ctx, j))
	for _, dependency := range j.Dependencies() {
		err = errors.Join(err, d.Rows.Delete(ctx, rows.ChildrenOf(dependency.Job), j.ID))
	}
	if j.Void {
		err = errors.Join(err, d.Blobs.DeleteAll(ctx, j.Root())) // It may have stored its secrets.
	}
	if j.Spec.KeepWarm > 0 {
		err = errors.Join(err, d.Rows.Delete(ctx, rows.WarmJobs, j.ID))
	}
	// A submission with the same key may still be reserving for one that was ended, so the sweep goes on releasing that for a while.
	neverWasAJob := j.Void && j.Removal == nil
	if twinMayLive := neverWasAJob && d.Now().Sub(j.Created) <= rows.AbandonedAfter; err != nil || twinMayLive {
		return err
	}
	return d.Rows.Delete(ctx, rows.LiveJobs, j.ID)
}
