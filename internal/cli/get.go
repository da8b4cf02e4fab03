package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/node"
	"github.com/ebb/ebb/job"
)

// gotten is what `ebb get --json` prints.
type gotten struct {
	Dir     string              `json:"dir,omitempty"`
	Outputs []job.Output        `json:"outputs"`
	Others  []job.Output        `json:"others,omitempty"`
	Missing *job.MissingOutputs `json:"outputs_missing,omitempty"`
	// prefix is left out of the files' names.
	prefix string
}

// getting is one `ebb get`.
type getting struct {
	*app
	dir  string
	list bool
	node int
}

func (a *app) get() *cobra.Command {
	g := getting{app: a}
	const short = "Download a job's outputs, or those under the paths or globs; from a live job, any of its files"
	cmd := a.onJob("get JOB [PATH...]", short, func(ctx context.Context, c *client.Client, args []string) error {
		j, err := c.Job(ctx, args[0])
		if err != nil {
			return err
		}
		if g.dir == "-" {
			return errors.New("-o takes a folder; `ebb exec JOB -- cat FILE` prints a live job's file")
		}
		defer a.warnOfMissing(j)
		g.dir = cmp.Or(g.dir, "outputs-"+j.ID)
		if g.list {
			g.dir = ""
		}
		got, err := g.get(ctx, c, j, args[1:])
		if err == nil {
			err = g.checkAllFound(got, args[1:])
		}
		got.Dir, got.Missing = g.dir, j.OutputsMissing
		return a.show(got, err, func() {
			if g.list {
				a.listOutputs(got)
			}
		})
	})
	cmd.Args = atLeastOne
	cmd.Flags().StringVarP(&g.dir, "dir", "o", "", "folder to write to, replacing files of the same name (default outputs-ID)")
	cmd.Flags().BoolVar(&g.list, "list", false, "only list them")
	rankFlag(cmd, &g.node, "the node of a live job to take them from, by rank (default 0)")
	return cmd
}

// get takes what a live job's node has under the paths, and then the kept outputs that it lacked.
func (g getting) get(ctx context.Context, c *client.Client, j job.Job, wanted []string) (gotten, error) {
	var live gotten
	var liveErr error
	asksNode := len(wanted) > 0 && (j.State == job.Running || isHeld(j))
	switch {
	case asksNode:
		live, liveErr = g.getLive(ctx, c, j, node.Request{Node: g.node, Paths: wanted, List: g.list}, g.dir)
	case g.node != 0:
		return gotten{}, fmt.Errorf("--node is for paths of a live job; what node %d has kept is under node-%[1]d/ among the outputs", g.node)
	case j.State == job.Running:
		g.say("job %s has not finished, so more outputs may come; a PATH, or `.`, takes files from its node", j.ID)
	case !j.Released && !isHeld(j) && len(j.Spec.Outputs) > 0:
		g.say("job %s has not finished, so more outputs may come", j.ID)
	}
	if liveErr != nil && !live.isEmpty() {
		return live, liveErr
	}
	// Under the same paths, the kept outputs are the head's.
	kept := gotten{Outputs: []job.Output{}}
	var err error
	if g.node == 0 {
		kept, err = outputsWithTargets(ctx, c, j.ID, wanted)
	}
	kept = kept.without(live)
	all := gotten{Outputs: append(kept.Outputs, live.Outputs...), Others: append(kept.Others, live.Others...)}
	switch {
	case err != nil || (liveErr != nil && kept.isEmpty()):
		return all, cmp.Or(err, liveErr)
	case liveErr != nil:
		g.say("warning: these are only the outputs that were kept: %v", liveErr)
	}
	switch {
	case g.list || (kept.isEmpty() && !live.isEmpty()):
		return all, nil
	case kept.isEmpty() && asksNode:
		return all, fmt.Errorf("node %d of job %s has no such files; `ebb get %[2]s . --list` shows what it has", g.node, j.ID)
	}
	kept.Dir = g.dir
	return all, g.fetch(ctx, c, j, kept)
}

// checkAllFound fails for a name that gave nothing. A glob may well match nothing, and a list fetches nothing.
func (g getting) checkAllFound(got gotten, wanted []string) (err error) {
	all := slices.Concat(got.Outputs, got.Others)
	for _, want := range wanted {
		switch found := slices.ContainsFunc(all, func(f job.Output) bool { return selects(want, f.Path) }); {
		case found:
		case g.list || strings.ContainsAny(want, "*?[{"):
			g.say("warning: nothing matches %s", want)
		default:
			err = errors.Join(err, fmt.Errorf("there is no file or folder %s; the others were fetched", want))
		}
	}
	return err
}

func (g gotten) isEmpty() bool { return len(g.Outputs)+len(g.Others) == 0 }

func (g gotten) without(other gotten) gotten {
	taken := map[string]bool{}
	for _, f := range slices.Concat(other.Outputs, other.Others) {
		taken[f.Path] = true
	}
	isTaken := func(f job.Output) bool { return taken[f.Path] }
	g.Outputs, g.Others = slices.DeleteFunc(g.Outputs, isTaken), slices.DeleteFunc(g.Others, isTaken)
	return g
}

func (a *app) listOutputs(got gotten) {
	rows := [][]any{{"BYTES", "PATH"}}
	for _, f := range slices.Concat(got.Outputs, got.Others) {
		switch {
		case f.Link != "":
			rows = append(rows, []any{f.Bytes, f.Path + " -> " + f.Link})
		case !f.Folder:
			rows = append(rows, []any{f.Bytes, f.Path})
		}
	}
	a.table(rows)
}

func (a *app) warnOfMissing(j job.Job) {
	if j.OutputsMissing != nil {
		a.say("warning: outputs missing: %s", describeMissing(j.OutputsMissing))
	}
}

func describeMissing(missing *job.MissingOutputs) string {
	const mostNamed = 5
	named := missing.Paths[:min(len(missing.Paths), mostNamed)]
	text := fmt.Sprintf("%d not kept: %s", missing.Count, strings.Join(named, ", "))
	if more := missing.Count - len(named); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// outputsWithTargets also takes what a wanted link to a folder leads to.
func outputsWithTargets(ctx context.Context, c *client.Client, id string, wanted []string) (gotten, error) {
	got, err := outputsOf(ctx, c, id, wanted)
	if err != nil || len(wanted) == 0 {
		return got, err
	}
	more := slices.Clone(wanted)
	for _, f := range got.Others {
		if target := path.Join(path.Dir(f.Path), f.Link); f.Link != "" && !slices.Contains(more, target) {
			more = append(more, target)
		}
	}
	if len(more) == len(wanted) {
		return got, nil
	}
	return outputsWithTargets(ctx, c, id, more)
}

func outputsOf(ctx context.Context, c *client.Client, id string, wanted []string) (gotten, error) {
	got := gotten{Outputs: []job.Output{}}
	unwanted := func(f job.Output) bool {
		return len(wanted) > 0 && !slices.ContainsFunc(wanted, func(want string) bool { return selects(want, f.Path) })
	}
	for cursor := ""; ; {
		page, err := c.Outputs(ctx, id, cursor)
		if err != nil {
			return got, err
		}
		got.Outputs = append(got.Outputs, slices.DeleteFunc(page.Outputs, unwanted)...)
		got.Others = append(got.Others, slices.DeleteFunc(page.Others, unwanted)...)
		cursor = page.Next
		if cursor == "" {
			return got, nil
		}
	}
}

func selects(want, name string) bool {
	want = path.Clean(want)
	matches, _ := doublestar.Match(want, name) // a bad glob may still be a name
	return matches || want == "." || strings.HasPrefix(name+"/", want+"/")
}

// fetch writes the outputs into got.Dir.
func (a *app) fetch(ctx context.Context, c *client.Client, j job.Job, got gotten) error {
	if got.isEmpty() {
		return fmt.Errorf("job %s has no such outputs; a job keeps those that its spec lists in outputs, when it ends", j.ID)
	}
	root, err := makeRoot(got.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	d := a.newDownload(j.ID, root)
	d.client, d.stamp, d.prefix = c, stampOf(j), got.prefix
	if d.prefix != "" {
		d.stamp = time.Time{} // A file of that time may be another index's.
	}
	files, progress := withoutLooseLinks(got), d.progress
	for _, f := range files {
		if f.Link == "" {
			progress.total += f.Bytes
		}
	}
	defer a.screen.live("")
	err = d.write(ctx, files, got.Others)
	if err != nil {
		return err
	}
	amount := size(progress.total)
	if there := progress.total - progress.moved; there > 0 {
		amount += ", of which " + size(there) + " were there already"
	}
	a.say("wrote %d of job %s's outputs to %s (%s)", len(files), j.ID, got.Dir, amount)
	return nil
}

// withoutLooseLinks has a link fetched as a file where the link would be of no use: if
// its target was not asked for, and on Windows, where few users may make links.
func withoutLooseLinks(got gotten) []job.Output {
	asked := map[string]bool{}
	for _, f := range slices.Concat(got.Outputs, got.Others) {
		asked[f.Path] = true
	}
	files := slices.Clone(got.Outputs)
	for i, f := range files {
		leadsSomewhere := asked[path.Join(path.Dir(f.Path), f.Link)] || f.LinkBase64 != ""
		if !leadsSomewhere || runtime.GOOS == "windows" {
			files[i].Link = ""
		}
	}
	return files
}

// fetchAll is for a local run, whose outputs would go with its stack.
func (a *app) fetchAll(ctx context.Context, c *client.Client, j job.Job) error {
	got, err := outputsOf(ctx, c, j.ID, nil)
	if err != nil {
		return err
	}
	got.Dir = "outputs-" + j.ID
	return a.fetch(ctx, c, j, got)
}
