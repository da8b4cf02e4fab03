package admission

import (
	"maps"
	"slices"
	"strings"

	"github.com/ebb/ebb/internal/config"
)

// placeSlurmScript gives a batch script the one directory that its nodes would have on a cluster.
func (r *resolver) placeSlurmScript() {
	spec := &r.Spec
	spansNodes := spec.Nodes > 1 && spec.Array == ""
	switch {
	case spec.Launcher != "slurm":
	case spec.Slurm.Dir != "":
		holdsDir := func(m config.Mount) bool { return m.Path != "" && strings.HasPrefix(spec.Slurm.Dir+"/", m.Path+"/") }
		if name := r.attachMount(holdsDir); name == "" {
			r.refuse("slurm.dir", "is not under the path of a mount that all of the job's targets have")
		}
	case spansNodes && spec.Shared == "":
		spec.Shared = r.attachMount(func(m config.Mount) bool { return m.NFS != "" || m.SMB != "" })
		if spec.Shared == "" {
			r.Warnings = append(r.Warnings, "the nodes share no folder, since the target has no NFS or SMB mount for shared: a file that one node writes is not on the others")
		}
	}
}

// attachMount adds the first mount that fits on every target of the job, and returns its name.
func (r *resolver) attachMount(fits func(config.Mount) bool) string {
	targets := r.targetNames()
	for _, name := range slices.Sorted(maps.Keys(r.desk.Config.Targets[targets[0]].Mounts)) {
		lacksIt := func(target string) bool { return !fits(r.desk.Config.Targets[target].Mounts[name]) }
		if !slices.ContainsFunc(targets, lacksIt) {
			r.Spec.Mounts = slices.Compact(slices.Sorted(slices.Values(append(r.Spec.Mounts, name))))
			return name
		}
	}
	return ""
}
