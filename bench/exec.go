package main

import (
	"context"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/local/stack"
	"github.com/ebb/ebb/job"
)

// roundTrips times `ebb exec -- true` as a process, at the slower of Azure's poll intervals.
// Before that, it counts what jobs that nobody calls ask of Blob Storage.
func roundTrips(ctx context.Context, dir string) error {
	const jobs, following, quiet = 10, 5, 160 * time.Second
	program, err := buildCLI(ctx, dir)
	if err != nil {
		return err
	}
	var looks, usageWrites atomic.Int64
	o := simulated(dir, "{targets: {batch: {poll_interval: 10s}}}")
	o.Sim.ObserveBlobs = func(r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/notices") || strings.HasSuffix(r.URL.Path, "/stop"):
			looks.Add(1)
		case strings.Contains(r.URL.Path, "/usage/"):
			usageWrites.Add(1)
		}
	}
	s, err := stack.Dev(ctx, o)
	if err != nil {
		return err
	}
	defer s.Close()
	ids := make(chan string, jobs)
	_, err = many(ctx, jobs, jobs, func(ctx context.Context) error {
		j, err := until(ctx, &client.Client{URL: s.URL, Key: s.Key}, job.Spec{Run: "sleep 9999"}, func(j job.Job) bool { return j.State == job.Running })
		ids <- j.ID
		return err
	})
	if err != nil {
		return err
	}
	time.Sleep(10 * time.Second) // The agents start meanwhile.
	looksBefore, writesBefore := looks.Load(), usageWrites.Load()
	time.Sleep(quiet)
	report("exec_unused_reads_per_node_hour", float64(looks.Load()-looksBefore)/jobs/quiet.Hours())
	report("usage_writes_per_node_hour", float64(usageWrites.Load()-writesBefore)/jobs/quiet.Hours())

	var first, later []float64
	for range jobs {
		id := <-ids
		for turn := range 1 + following {
			cmd := exec.CommandContext(ctx, program, "exec", id, "--", "true")
			cmd.Env = []string{"EBB_URL=" + s.URL, "EBB_KEY=" + s.Key}
			seconds, err := timeCommand(cmd)
			if err != nil {
				return err
			}
			if turn == 0 {
				first = append(first, seconds)
			} else {
				later = append(later, seconds)
			}
		}
	}
	report("exec_first_s", quantile(first, 0.5))
	report("exec_first_worst_s", slices.Max(first))
	report("exec_following_s", quantile(later, 0.5))
	report("exec_following_worst_s", slices.Max(later))
	return nil
}
