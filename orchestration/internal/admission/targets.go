package admission

import (
	"maps"
	"slices"

	"github.com/ebb/ebb/job"
)

// Targets lists the places that a spec may name, the default first.
func (d Desk) Targets() []job.Target {
	var targets []job.Target
	for _, name := range slices.Sorted(maps.Keys(d.Config.Targets)) {
		t := d.Config.Targets[name]
		v := job.Target{
			Name: name, Backend: t.Backend, Region: t.Region, Default: name == d.Config.DefaultTarget,
			DefaultSize: t.Defaults.Size, Mounts: append([]string{}, slices.Sorted(maps.Keys(t.Mounts))...), MaxNodes: t.MaxNodes,
			Secrets: slices.Sorted(maps.Keys(t.Secrets)), Webhooks: slices.Sorted(maps.Keys(d.Config.Webhooks)),
		}
		v.Paths = t.MountPaths(v.Mounts)
		if v.Default {
			targets = slices.Insert(targets, 0, v)
		} else {
			targets = append(targets, v)
		}
	}
	return targets
}
