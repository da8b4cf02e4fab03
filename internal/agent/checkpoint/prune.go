package checkpoint

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ebb/ebb/internal/node"
)

// mostAhead is how many sets a node keeps for rounds that slower nodes may yet make whole.
const mostAhead = 8

// Prune follows a save. It removes this node's sets from before the newest whole round, which
// it returns, and then the parts that no other set has.
func (k *Keeper) Prune(ctx context.Context) (whole node.Round, err error) {
	names, own, err := k.listSets(ctx)
	if err != nil {
		return whole, err
	}
	whole = node.NewestWhole(names)[k.Group]
	var kept, old []node.Round
	for i, round := range own {
		isRecent := round.Compare(whole) > 0 && i >= len(own)-mostAhead
		if round == whole || isRecent {
			kept = append(kept, round)
		} else {
			old = append(old, round)
		}
	}
	return whole, k.remove(ctx, old, kept)
}

// HasStored reports whether there may be anything to Forget.
func (k *Keeper) HasStored() bool { return k.stored != nil || k.latest != nil }

// Forget removes all that this node has stored.
func (k *Keeper) Forget(ctx context.Context) error {
	_, own, err := k.listSets(ctx)
	if err == nil {
		err = k.listParts(ctx)
	}
	if err != nil {
		return err
	}
	return k.remove(ctx, own, nil)
}

// listSets gives the names of all the group's sets, and the rounds of this node's, oldest first.
func (k *Keeper) listSets(ctx context.Context) (names []string, own []node.Round, err error) {
	prefix := node.SetsPrefix + k.Group + "/"
	names, err = k.list(ctx, prefix)
	for i := range names {
		names[i] = prefix + names[i]
		if round, rank, ok := node.ParseSetBlob(names[i]); ok && rank == k.Rank {
			own = append(own, round)
		}
	}
	slices.SortFunc(own, node.Round.Compare)
	return names, own, err
}

// remove deletes the sets first, so that none is ever left without its parts.
func (k *Keeper) remove(ctx context.Context, old, kept []node.Round) error {
	for _, round := range old {
		if err := k.Storage.Remove(ctx, k.Folder+round.SetBlob(k.Rank)); err != nil {
			return err
		}
		delete(k.sets, round)
	}
	needed, err := k.partsOf(ctx, kept)
	if err != nil {
		return err
	}
	// A delete holds no part in memory, so more of them may be under way.
	const removalsAtOnce = 4 * partsAtOnce
	var removing errgroup.Group
	removing.SetLimit(removalsAtOnce)
	for hash := range k.stored.Range {
		if hash := hash.(string); !needed[hash] && ctx.Err() == nil {
			k.stored.Delete(hash)
			// A delete that was abandoned could land after the same part has been stored again.
			removing.Go(func() error { return k.Storage.Remove(context.WithoutCancel(ctx), k.partURL(hash)) })
			k.Progress()
		}
	}
	return removing.Wait()
}

func (k *Keeper) partsOf(ctx context.Context, rounds []node.Round) (map[string]bool, error) {
	parts := map[string]bool{}
	for _, round := range rounds {
		set, known := k.sets[round]
		if !known {
			var err error
			if set, err = k.getSet(ctx, k.Folder+round.SetBlob(k.Rank)); err != nil {
				return nil, err
			}
			k.sets[round] = set
		}
		for _, file := range set.Files {
			for _, hash := range file.Parts {
				parts[hash] = true
			}
		}
	}
	return parts, nil
}
