package main

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// inFlight is how many jobs are under way at once when throughput is measured.
const inFlight = 64

// many calls f n times, at most atOnce at a time, and returns the seconds that it took.
func many(ctx context.Context, n, atOnce int, f func(context.Context) error) (float64, error) {
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return f(ctx) })
	}
	err := group.Wait()
	return time.Since(start).Seconds(), err
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}

// bestMedian is the lowest among the medians of several series.
func bestMedian(series [][]float64) float64 {
	best := math.Inf(1)
	for _, values := range series {
		best = min(best, quantile(values, 0.5))
	}
	return best
}

// endings tells of a job's end without polling. It may come before the wait does.
type endings struct{ channels sync.Map }

func (e *endings) of(id string) chan struct{} {
	ended, _ := e.channels.LoadOrStore(id, make(chan struct{}, 1))
	return ended.(chan struct{})
}

func (e *endings) tell(id string) {
	select {
	case e.of(id) <- struct{}{}:
	default:
	}
}

func (e *endings) wait(ctx context.Context, id string) error {
	defer e.channels.Delete(id)
	select {
	case <-e.of(id):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
