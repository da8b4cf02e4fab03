package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/advice"
	"github.com/ebb/ebb/internal/catalog"
	"github.com/ebb/ebb/internal/document"
	"github.com/ebb/ebb/internal/importer"
	"github.com/ebb/ebb/job"
)

// specFile is a spec as the user has it.
type specFile struct {
	name string
	// sets are the flags that override fields, each as FIELD=VALUE.
	sets []string
	data []byte
	// generated means that ebb has written data, from a script or an earlier job, so its lines are not the user's.
	generated bool
	spec      job.Spec
	// notes say what became of the options of a Slurm script.
	notes []string
}

// specFlags are the fields that have a flag of their own.
var specFlags = [][2]string{
	{"name", "a label"}, {"target", "where to run; several are tried in order"}, {"cluster", "a named cluster to run on"},
	{"size", "VM size; several are tried in order"}, {"gpus", "GPUs per node, as in A100:8"}, {"cpus", "cores per node, at least"},
	{"memory", "memory per node, at least, as in 128GB"}, {"nodes", "how many nodes"}, {"ppn", "processes per node"},
	{"launcher", "each, mpi, torch, dask or slurm"}, {"image", "container image"}, {"workdir", "folder to copy to the nodes"}, {"outputs", "globs of files to keep, with commas between"},
	{"checkpoint", "globs of files to save as the job runs, and to put back in a later attempt"},
	{"matrix", "CSV file with a row of variables for each index"},
	{"spot", "never, prefer or only"}, {"max-time", "limit on the run, as in 90m"}, {"max-idle", "limit on the time for which all nodes may be idle"},
	{"max-cost", "limit in US dollars"}, {"project", "budget to draw on"},
}

// flags also has the command take its spec as FILE, as -- COMMAND, or as both.
func (f *specFile) flags(cmd *cobra.Command) *cobra.Command {
	f.addFlags(cmd)
	return f.takeArgsAfter(0, cmd)
}

func (f *specFile) addFlags(cmd *cobra.Command) {
	for _, flag := range specFlags {
		cmd.Flags().Func(flag[0], flag[1], func(text string) (err error) {
			if (flag[0] == "workdir" || flag[0] == "matrix") && text != "" { // not relative to the file
				text, err = filepath.Abs(text)
			}
			f.addFlag(strings.ReplaceAll(flag[0], "-", "_"), text)
			return err
		})
	}
	for _, flag := range [][3]string{{"env", "env.", "a variable, as NAME=VALUE"}, {"set", "", "override any field, as in keep_warm=10m or aks.pull_policy=Always"}} {
		cmd.Flags().Func(flag[0], flag[2], func(text string) error {
			f.sets = append(f.sets, flag[1]+text)
			return nil
		})
	}
	cmd.Flags().SortFlags = false
}

// takeCommand sets run to what follows --, and returns the arguments before that.
func (f *specFile) takeCommand(cmd *cobra.Command, args []string) []string {
	dash := cmd.ArgsLenAtDash()
	switch {
	case dash < 0 || dash == len(args):
		return args
	case len(args) == dash+1: // A single word is a script, as it is for ssh.
		f.sets = append(f.sets, "run="+args[dash])
	default:
		f.sets = append(f.sets, "run="+importer.Script(args[dash:]))
	}
	return args[:dash]
}

// takeArgsAfter leaves that many arguments to the command itself.
func (f *specFile) takeArgsAfter(own int, cmd *cobra.Command) *cobra.Command {
	cmd.Use += " [flags] [FILE] [-- COMMAND...]"
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		files := f.takeCommand(cmd, args)
		if noSpec := len(args) == own && len(f.sets) == 0; noSpec || len(files) < own {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		files = files[own:]
		if len(files) > 1 {
			return fmt.Errorf("usage: %s\nput -- before a command", cmd.UseLine())
		}
		f.name = strings.Join(files, "")
		return nil
	}
	return cmd
}

// addFlag has a repeated flag replace the one before, unless files would then go unsaved.
func (f *specFile) addFlag(field, text string) {
	earlier := slices.IndexFunc(f.sets, func(set string) bool { return strings.HasPrefix(set, field+"=") })
	if addsUp := field == "outputs" || field == "checkpoint"; !addsUp || earlier < 0 || text == "" {
		f.sets = append(f.sets, field+"="+text)
		return
	}
	before, _ := flagValue(field, strings.TrimPrefix(f.sets[earlier], field+"=")).([]string)
	more, _ := flagValue(field, text).([]string)
	both, _ := json.Marshal(append(before, more...)) // it holds only text
	f.sets[earlier] = field + "=" + string(both)
}

// readDocument takes "-" for stdin.
func readDocument(name string, stdin io.Reader) ([]byte, error) {
	if name == "-" {
		return document.Read(stdin)
	}
	return readFile(name)
}

func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return document.Read(file)
}

// resolve takes a path that the spec names as relative to the spec's own file.
func (f *specFile) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(f.name), name)
}

// fieldsOf turns a spec into what its JSON would read as.
func fieldsOf(spec any) (fields map[string]any) {
	data, _ := json.Marshal(spec) // a spec is plain data
	_ = json.Unmarshal(data, &fields)
	return fields
}

// setField takes FIELD or BLOCK.FIELD.
func setField(fields map[string]any, name string, value any) {
	parent, child, nested := strings.Cut(name, ".")
	if !nested {
		fields[name] = value
		return
	}
	inner, _ := fields[parent].(map[string]any)
	if inner == nil {
		inner = map[string]any{}
	}
	inner[child], fields[parent] = value, inner
}

// readSpec reads the file, and says what there is to know of its conversion.
func (a *app) readSpec(f *specFile) error {
	err := f.read(a.in)
	for _, note := range f.notes {
		a.say("%s", note)
	}
	return err
}

func (f *specFile) read(stdin io.Reader) (err error) {
	if f.name == "" {
		f.name, f.data = "the flags", []byte("{}")
	} else if f.data, err = readDocument(f.name, stdin); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w\nto run a command with no file, put -- before it", err)
	} else if err != nil {
		return err
	}
	if script := f.batchScript(); script != "" {
		return f.parseScript(script)
	}
	return f.parse()
}

// parseGenerated takes a spec that ebb has made in the place of a file.
func (f *specFile) parseGenerated(spec job.Spec) error {
	f.data, _ = json.Marshal(spec) // A spec is plain data.
	f.generated = true
	return f.parse()
}

// parse reads the data, with the flags over it.
func (f *specFile) parse() (err error) {
	f.spec, err = job.Parse(f.data)
	problems, _ := errors.AsType[job.FieldErrors](err)
	wasReadable := f.spec.Nodes != 0 // The parser fills in nodes, unless it could read no field at all.
	if len(f.sets) > 0 && wasReadable {
		// A problem in a field that is overridden is none. One that has no line, such as a missing
		// run, is found again if the flags do not mend it.
		problems = slices.DeleteFunc(problems, func(p job.FieldError) bool { return f.overrides(p.Field) || p.Line == 0 })
		if len(problems) == 0 {
			problems = f.override()
		}
	}
	if len(problems) == 0 {
		problems = f.loadMatrix()
	}
	return f.located(append(problems, f.missingPaths()...))
}

func (f *specFile) overrides(field string) bool {
	return slices.ContainsFunc(f.sets, func(set string) bool { return strings.HasPrefix(set, field+"=") })
}

func (f *specFile) override() job.FieldErrors {
	fields := fieldsOf(f.spec)
	f.forgetDerivedArray(fields)
	for _, set := range f.sets {
		switch name, text, found := strings.Cut(set, "="); {
		case !found:
			return job.FieldErrors{{Message: fmt.Sprintf("--set %s: write FIELD=VALUE", set)}}
		case text == "" && !strings.Contains(name, ".") && fields[name] != nil:
			delete(fields, name)
		default:
			setField(fields, name, flagValue(name, text))
		}
	}
	data, _ := json.Marshal(fields) // plain data
	var err error
	f.spec, err = job.Parse(data)
	return unlocated(err)
}

// unlocated drops line numbers that are of another text than the user's file.
func unlocated(err error) job.FieldErrors {
	problems, _ := errors.AsType[job.FieldErrors](err)
	for i := range problems {
		problems[i].Line = 0
	}
	return problems
}

// located gives each problem its line in the file.
func (f *specFile) located(problems job.FieldErrors) error {
	if len(problems) == 0 {
		return nil
	}
	doc := document.Decode(f.data, &job.Spec{}, nil)
	for i, p := range problems {
		switch {
		case f.generated:
			problems[i].Line = 0
		case p.Line == 0 && !f.overrides(p.Field):
			problems[i].Line = doc.Line(p.Field)
		}
	}
	return fmt.Errorf("in %s:\n%w", f.name, problems)
}

// explain turns a server's refusal of the spec into one about the file.
func (f *specFile) explain(err error) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok && len(refusal.Errors) > 0 && refusal.Errors[0].Field != "" {
		return f.located(unlocated(refusal.Errors))
	}
	return err
}

func (a *app) validate() *cobra.Command {
	var f specFile
	var allowRetired bool
	cmd := f.flags(&cobra.Command{
		Use: "validate", Short: "Check a spec, with no server",
		RunE: func(*cobra.Command, []string) error {
			err := a.readSpec(&f)
			problems, isSpec := errors.AsType[job.FieldErrors](err)
			if err != nil && !isSpec {
				return err
			}
			for _, name := range f.spec.Size {
				if size, _ := catalog.Lookup(name); size.Retired(time.Now()) && !allowRetired {
					problems = append(problems, job.FieldError{Field: "size", Message: size.RetiredText()})
				}
			}
			for _, warning := range advice.Warnings(f.spec) {
				a.say("warning: %s", warning)
			}
			return a.show(f.spec, f.located(problems), func() { a.print("%s is valid", f.name) })
		},
	})
	cmd.Flags().BoolVar(&allowRetired, "allow-retired-sizes", false, "accept retired sizes, as a target may")
	return cmd
}
