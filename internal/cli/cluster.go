package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/cli/follow"
	"github.com/ebb/ebb/internal/cli/submit"
	"github.com/ebb/ebb/internal/cli/term"
	"github.com/ebb/ebb/internal/spec/secret"
	"github.com/ebb/ebb/job"
)

func init() { money.add(clusterCommand) }

func clusterCommand(con *term.Console) *cobra.Command {
	cmd := parent("cluster", "Manage lasting pools on AKS and Azure ML, which many jobs share")
	var wait bool
	const short = "Delete a cluster that no job uses"
	remove := remote(con, "delete NAME", short, 1, func(ctx context.Context, c *client.Client, args []string) error {
		cluster, err := c.DeleteCluster(ctx, args[0])
		if err == nil && wait {
			cluster, err = awaitCluster(ctx, con, c, cluster)
		}
		return concludeCluster(con, cluster, err)
	})
	remove.Flags().BoolVar(&wait, "wait", false, "wait until it is gone")
	cmd.AddCommand(remove,
		putCluster(con, "create", "Make a cluster, from flags or a file"),
		putCluster(con, "update", "Change a cluster's limits, idle time, tags or description"),
		remote(con, "list", "List clusters", 0, func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := c.Clusters(ctx)
			return con.Show(map[string]any{"clusters": all}, err, func() { printClusters(con, all...) })
		}),
		remote(con, "status NAME", "Show a cluster", 1, func(ctx context.Context, c *client.Client, args []string) error {
			cluster, err := c.Cluster(ctx, args[0])
			return con.Show(cluster, err, func() { printClusters(con, cluster) })
		}))
	return cmd
}

func printClusters(con *term.Console, all ...job.Cluster) {
	rows := [][]any{{"CLUSTER", "TARGET", "SIZE", "SPOT", "NODES", "MIN", "MAX", "PER NODE HOUR", "JOBS", "STATE", "MESSAGE"}}
	for _, c := range all {
		nodes := "unknown"
		if c.Nodes != nil {
			nodes = fmt.Sprint(*c.Nodes)
		}
		rows = append(rows, []any{
			c.Name, c.Target, c.Size, term.Yes(c.Spot), nodes, c.MinNodes, c.MaxNodes,
			term.USD(c.USDPerNodeHour), len(c.Jobs), c.State, c.Message,
		})
	}
	con.Table(rows)
}

// clusterFlags are those that take a value.
var clusterFlags = []fieldFlag{
	{"target", "target", "a target on aks or azureml"},
	{"existing", "existing", "use this node pool or compute, and never change or delete it"},
	{"size", "size", "VM size"},
	{"min-nodes", "min_nodes", "nodes that stay, and bill, with no job (default 0)"},
	{"max-nodes", "max_nodes", "most nodes"},
	{"idle", "idle", "azureml: how long a node waits for work (default 120s)"},
	{"description", "description", "a line of text"},
	{"gpu-driver", "aks.gpu_driver", "aks: install or none"},
	{"admin-user", "azureml.admin_user", "azureml: a login on the nodes"},
	{"ssh-key", "azureml.ssh_key", "azureml: that user's public key, or its file"},
	{"password-secret", "azureml.password_secret", "azureml: the target's secret that holds that user's password"},
	{"subnet", "azureml.subnet", "azureml: the resource id of a subnet"},
}

var clusterSwitches = []fieldFlag{
	{"spot", "spot", "use spot nodes"},
	{"public-ssh", "azureml.public_ssh", "azureml: open the nodes' SSH port to the internet"},
}

func putCluster(con *term.Console, verb, short string) *cobra.Command {
	var cmd *cobra.Command
	var file string
	var wait bool
	cmd = remote(con, verb+" NAME", short, 1, func(ctx context.Context, c *client.Client, args []string) error {
		var old job.Cluster
		if verb == "update" {
			var err error
			old, err = c.Cluster(ctx, args[0])
			if err != nil {
				return err
			}
		}
		spec, err := clusterSpec(con, cmd, file, old.ClusterSpec)
		if err != nil {
			return err
		}
		cluster, err := c.PutCluster(ctx, args[0], spec)
		if err == nil && wait {
			cluster, err = awaitCluster(ctx, con, c, cluster)
		}
		return concludeCluster(con, cluster, err)
	})
	for _, flag := range clusterFlags {
		cmd.Flags().String(flag.name, "", flag.usage)
	}
	for _, flag := range clusterSwitches {
		cmd.Flags().Bool(flag.name, false, flag.usage)
	}
	cmd.Flags().StringArray("tag", nil, "a tag, as NAME=VALUE")
	cmd.Flags().StringVarP(&file, "file", "f", "", "YAML or JSON with the cluster's fields; flags override them")
	cmd.Flags().BoolVar(&wait, "wait", false, "show progress until it is ready")
	return cmd
}

// clusterSpec lays the flags over the file or, without one, over the spec so far.
func clusterSpec(con *term.Console, cmd *cobra.Command, file string, spec job.ClusterSpec) (job.ClusterSpec, error) {
	if spec.Existing != "" {
		spec = job.ClusterSpec{Target: spec.Target, Existing: spec.Existing, Description: spec.Description} // the rest is Azure's
	}
	given := clusterFieldsGiven(cmd)
	if file == "" {
		return withFields(spec, given)
	}
	data, err := submit.ReadDocument(file, con.In)
	if err != nil {
		return spec, err
	}
	isGiven := func(field string) bool {
		_, found := given[field]
		return found
	}
	spec, err = job.ParseCluster(data)
	problems, _ := errors.AsType[job.FieldErrors](err)
	if problems = submit.BeyondMending(data, spec, problems, isGiven); len(problems) == 0 {
		if spec, err = withFields(spec, given); err == nil {
			return spec, nil
		}
		problems = submit.WithLines[job.ClusterSpec](data, submit.Unlocated(err), isGiven)
	}
	return spec, fmt.Errorf("in %s:\n%w", file, problems)
}

func withFields(spec job.ClusterSpec, given map[string]string) (job.ClusterSpec, error) {
	fields := submit.FieldsOf(spec)
	for name, value := range given {
		submit.SetField(fields, name, value)
	}
	data, _ := json.Marshal(fields) // plain data
	spec, err := job.ParseCluster(data)
	if err != nil {
		return spec, submit.Unlocated(err)
	}
	return spec, nil
}

// clusterFieldsGiven has the text that the flags give to fields.
func clusterFieldsGiven(cmd *cobra.Command) map[string]string {
	given := map[string]string{}
	for _, flag := range slices.Concat(clusterFlags, clusterSwitches) {
		if cmd.Flag(flag.name).Changed {
			given[flag.field] = cmd.Flag(flag.name).Value.String()
		}
	}
	if key, err := os.ReadFile(given["azureml.ssh_key"]); err == nil {
		given["azureml.ssh_key"] = string(secret.AsUTF8(key)) // PowerShell writes UTF-16.
	}
	tags, _ := cmd.Flags().GetStringArray("tag") // defined above
	for _, tag := range tags {
		name, value, _ := strings.Cut(tag, "=")
		given["tags."+name] = value
	}
	return given
}

// awaitCluster shows progress until the cluster has settled.
func awaitCluster(ctx context.Context, con *term.Console, c *client.Client, cluster job.Cluster) (job.Cluster, error) {
	server := c.Retrying(client.Patience{Always: time.Minute})
	start, said := time.Now(), ""
	for pause := time.Duration(0); isChanging(cluster); pause = min(follow.NextPause(pause, time.Since(start)), 5*time.Second) {
		if line := cluster.State + ": " + cluster.Message; line != said {
			said = line
			con.Say("%7.1fs  %s", time.Since(start).Seconds(), line)
		}
		if term.Sleep(ctx, pause) != nil {
			return cluster, term.Interrupted
		}
		next, err := server.Cluster(ctx, cluster.Name)
		if client.HasStatus(err, http.StatusNotFound) && cluster.State == "deleting" {
			cluster.State, cluster.Message, cluster.Nodes = "deleted", "deleted", new(0)
			return cluster, nil
		} else if err != nil {
			return cluster, err
		}
		cluster = next
	}
	return cluster, nil
}

func isChanging(cluster job.Cluster) bool {
	return cluster.State == "creating" || cluster.State == "updating" || cluster.State == "deleting"
}

// concludeCluster shows what a request has made of a cluster, and fails if that has failed.
func concludeCluster(con *term.Console, cluster job.Cluster, requestErr error) error {
	if err := con.Show(cluster, requestErr, func() { printClusters(con, cluster) }); err != nil {
		return err
	}
	switch cluster.State {
	case "failed":
		con.Say("ebb: cluster %s failed: %s", cluster.Name, cluster.Message)
		return term.Exit(1)
	case "creating", "ready":
		con.Say("run a job on it with `cluster: %s` in its spec", cluster.Name)
	}
	return nil
}
