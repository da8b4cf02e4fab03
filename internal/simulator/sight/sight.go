// Package sight decides which of this computer's programs and files a simulated node has.
//
// A real node has nothing of the user's own, so those programs are left off the PATH, and those folders are hidden.
// No image is pulled, so for a job that has one, the user's programs stand in for the image's.
package sight

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// VisibleVariable lists, as PATH does, folders that count as part of the nodes' image.
const VisibleVariable = "EBB_SIM_VISIBLE"

// systemFolders are those that every node has, so a folder that holds one is never hidden.
var systemFolders = []string{"/bin", "/dev", "/etc", "/lib", "/lib64", "/opt", "/proc", "/run", "/sbin", "/sys", "/tmp", "/usr", "/var"}

// Computer is the one that the simulator runs on. Apart from its PATH, its paths have no links in them.
type Computer struct {
	path []string
	// folders and environments are the user's own. An environment is a venv or one of conda's.
	folders, environments []string
	visible               []string
	temp                  string
}

// New describes a computer by the simulator's variables, and by the folder that it was started in.
func New(getenv func(string) string, startedIn string) Computer {
	c := Computer{path: filepath.SplitList(getenv("PATH")), temp: realPath(getenv("TMPDIR"))}
	for _, folder := range filepath.SplitList(getenv(VisibleVariable)) {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(startedIn, folder)
		}
		c.visible = append(c.visible, realPath(folder))
	}
	own := func(folders ...string) (found []string) {
		for _, folder := range folders {
			if folder = realPath(folder); c.canHide(folder) && !within(folder, c.visible...) {
				found = append(found, folder)
			}
		}
		return found
	}
	c.folders = own(getenv("HOME"))
	if !c.isOfTheSystem(realPath(startedIn)) {
		c.folders = append(c.folders, own(startedIn)...)
	}
	// conda's base is on the PATH while any of its environments is active.
	c.environments = own(getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX"), filepath.Dir(filepath.Dir(getenv("CONDA_EXE"))))
	return c
}

// Hide treats more folders as the user's own.
func (c *Computer) Hide(folders ...string) { c.folders = append(c.folders, folders...) }

func (c Computer) canHide(folder string) bool {
	return folder != "" && !slices.ContainsFunc(systemFolders, func(system string) bool { return within(system, folder) })
}

// isOfTheSystem is also true of temporary files.
func (c Computer) isOfTheSystem(path string) bool {
	return within(path, systemFolders...) || within(path, c.temp)
}

// Job has what matters here of a job's assignment. Its zero value serves for a node's boot.
type Job struct {
	ID, Image, Setup, Run string
	Dask                  json.RawMessage
	Software              struct{ Environment string }
	Slurm                 struct {
		Dir       string
		SubmitDir string `json:"submit_dir"`
	}
}

func (j Job) hasImage() bool { return j.Image != "" || j.Dask != nil }

// Needs are the paths that the simulator cannot do without.
type Needs struct {
	// Folders stay in sight, with all that is in them.
	Folders []string
	// Programs stay able to run, though not by their bare names.
	Programs []string
}

// View is what a job's nodes have of this computer.
type View struct {
	// Path has the entries of their PATH.
	Path []string
	// Steps hide the rest. A folder's step comes before those of what is in it.
	Steps []Step

	computer Computer
	job      Job
	needed   []string
}

// Step hides a folder, or puts something back in a hidden one.
type Step struct {
	Path  string
	Hides bool
}

// Path has the entries of the PATH that are not the user's own.
func (c Computer) Path() []string {
	own := slices.Concat(c.folders, c.environments)
	return slices.DeleteFunc(slices.Clone(c.path), func(entry string) bool {
		return !filepath.IsAbs(entry) ||
			slices.ContainsFunc(trail(entry), func(place string) bool { return within(place, own...) && !within(place, c.visible...) })
	})
}

// ViewOf decides what a job has.
func (c Computer) ViewOf(job Job, needs Needs) View {
	v := View{Path: c.Path(), computer: c, job: job}
	for _, folder := range needs.Folders {
		v.needed = append(v.needed, realPath(folder))
	}
	p := plan{}
	for _, folder := range slices.Concat(c.folders, c.environments) {
		p[folder] = !within(folder, v.needed...)
	}
	// A folder that sbatch has sent along has another path on the nodes.
	if sent := realPath(job.Slurm.SubmitDir); job.Slurm.Dir == "" && c.canHide(sent) {
		p[sent] = true
	}
	p.show(slices.Concat(needs.Folders, c.visible, []string{c.temp})...)
	if job.hasImage() {
		p.show(c.environments...)
		v.Path = slices.DeleteFunc(slices.Clone(c.path), func(entry string) bool { return !filepath.IsAbs(entry) })
		system := c.Path()
		for _, entry := range v.Path {
			if !slices.Contains(system, entry) {
				p.showInstalled(linksIn(entry)...)
			}
		}
	}
	p.showInstalled(v.Path...)
	for _, program := range needs.Programs {
		p.showProgram(program)
	}
	for _, path := range slices.Sorted(maps.Keys(p)) {
		if _, missing := os.Lstat(path); missing == nil && p[path] != v.covers(path) {
			v.Steps = append(v.Steps, Step{path, p[path]})
		}
	}
	return v
}

// covers reports whether the steps hide a place.
func (v View) covers(place string) bool {
	for _, step := range slices.Backward(v.Steps) {
		if within(place, step.Path) {
			return step.Hides
		}
	}
	return false
}

// plan says of each place whether it is hidden. What it says of a folder holds for all in it that it does not name.
type plan map[string]bool

func (p plan) show(paths ...string) {
	for _, path := range paths {
		for _, place := range trail(path) {
			p[place] = false
		}
	}
}

// showInstalled shows paths with what may have been installed with them. That is the
// whole entry of the hidden folder that they are in, such as ~/miniforge3 or ~/.pyenv.
func (p plan) showInstalled(paths ...string) {
	for _, path := range paths {
		for _, place := range trail(path) {
			p[p.entryOf(place)] = false
		}
	}
}

// entryOf returns the entry of the nearest hidden folder that leads to a place, or else the place.
func (p plan) entryOf(place string) string {
	for entry := place; !p[place] && entry != filepath.Dir(entry); entry = filepath.Dir(entry) {
		if p[filepath.Dir(entry)] {
			return entry
		}
	}
	return place
}

// showProgram shows a compiled program with its libraries. A script, such as a shim of pyenv's, may need anything near it.
func (p plan) showProgram(program string) {
	if isScript(program) {
		p.showInstalled(program)
	}
	p.show(program, filepath.Join(realPath(program), "..", "..", "lib"))
}

func isScript(program string) bool {
	file, err := os.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len("#!"))
	_, _ = file.Read(start) // a file that cannot be read is no script
	return string(start) == "#!"
}
