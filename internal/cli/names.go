package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/job"
)

// recent is how many of the newest jobs a name or part of an id is looked up in.
const recent = 1000

// wholeID wants a digit first, where an id has its time, so that a name of 16 letters is looked up.
var wholeID = regexp.MustCompile(`^[0-9][0-9a-v]{15}$`)

// findJob returns the id of the one job that the user means by a word.
func findJob(ctx context.Context, c *client.Client, word string) (string, error) {
	if wholeID.MatchString(word) {
		return word, nil
	}
	page, err := c.Jobs(ctx, client.JobsOptions{Limit: recent})
	if err != nil {
		return "", err
	}
	found := jobsMeant(page.Jobs, word)
	switch len(found) {
	case 0:
		return "", fmt.Errorf("there is no job %.64q: it is neither a name nor the start of an id among the newest %d; `ebb list` shows them", word, recent)
	case 1:
		return found[0].ID, nil
	}
	const mostNamed = 10
	text := fmt.Sprintf("%q could be any of %d jobs; give one of their ids:", word, len(found))
	for _, j := range found[:min(len(found), mostNamed)] {
		text += fmt.Sprintf("\n  %s  %s  %s", j.ID, j.State, plain(j.Spec.Name))
	}
	return "", errors.New(text)
}

// jobsMeant tries the word as a name, as a Slurm job's number, and as the start of an id. Of jobs with
// one name, the newest is meant, unless several are live: a cancel must not hit one of them by chance.
func jobsMeant(newestFirst []job.Job, word string) []job.Job {
	if word == "" {
		return nil
	}
	where := func(test func(job.Job) bool) []job.Job {
		return slices.DeleteFunc(slices.Clone(newestFirst), func(j job.Job) bool { return !test(j) })
	}
	if live := where(func(j job.Job) bool { return j.Name == word && !j.State.Final() }); len(live) > 0 {
		return live
	}
	if named := where(func(j job.Job) bool { return j.Name == word }); len(named) > 0 {
		return named[:1]
	}
	if numbered := where(func(j job.Job) bool { return j.Number > 0 && fmt.Sprint(j.Number) == word }); len(numbered) > 0 {
		return numbered
	}
	return where(func(j job.Job) bool { return strings.HasPrefix(j.ID, word) })
}

// findJobs is findJob for several, which must all be found.
func findJobs(ctx context.Context, c *client.Client, words []string) (ids []string, err error) {
	for _, word := range words {
		id, err := findJob(ctx, c, word)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// rankFlag adds --node.
func rankFlag(cmd *cobra.Command, rank *int, usage string) {
	cmd.Flags().Func("node", usage, func(text string) (err error) {
		if *rank, err = strconv.Atoi(text); err != nil || *rank < 0 {
			return errors.New("give one node's rank, counted from 0")
		}
		return nil
	})
}

// onJob makes a command whose first argument is a job. run gets its whole id.
func (a *app) onJob(use, short string, run func(context.Context, *client.Client, []string) error) *cobra.Command {
	cmd := a.remote(use, short, 1, func(ctx context.Context, c *client.Client, args []string) (err error) {
		args[0], err = findJob(ctx, c, args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, args)
	})
	cmd.ValidArgsFunction = a.completeJob
	return cmd
}

func (a *app) completeJob(cmd *cobra.Command, args []string, _ string) (words []string, _ cobra.ShellCompDirective) {
	a.simulated.Do(func() {}) // The notice would garble the line that is being typed.
	if c, err := a.connect(); err == nil && len(args) == 0 {
		page, _ := c.Jobs(cmd.Context(), client.JobsOptions{}) // with no server, there is nothing to offer
		for _, j := range page.Jobs {
			words = append(words, j.ID+"\t"+plain(j.Spec.Name+" "+string(j.State)))
			if name := j.Spec.Name; name != "" && !slices.Contains(words, plain(name)) {
				words = append(words, plain(name))
			}
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
