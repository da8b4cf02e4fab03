package submit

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

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/cli/term"
	"github.com/ebb/ebb/internal/spec/document"
	"github.com/ebb/ebb/internal/spec/secret"
	"github.com/ebb/ebb/job"
)

// File is a spec as the user has it.
type File struct {
	// Name is the file's, or else says where the spec is from.
	Name string
	// sets are the flags that override fields, each as FIELD=VALUE.
	sets []string
	// secrets are the variables that --secret names.
	secrets []string
	data    []byte
	// generated means that ebb has written data, from a script or an earlier job, so its lines are not the user's.
	generated bool
	// fromJob means that it is an earlier job's, so it names files as a request does.
	fromJob bool
	// python has the words that run a Python script, if Name is one: its name and its arguments.
	python []string
	Spec   job.Spec
	// notes say what ebb has made of a script.
	notes []string
	// FileWarnings are what has been said of its local files.
	FileWarnings []string
}

// ReadDocument reads a file of YAML or JSON, or stdin for "-".
func ReadDocument(name string, stdin io.Reader) ([]byte, error) {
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
func (f *File) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(f.Name), name)
}

// FieldsOf turns a spec into what its JSON would read as.
func FieldsOf(spec any) (fields map[string]any) {
	data, _ := json.Marshal(spec) // a spec is plain data
	_ = json.Unmarshal(data, &fields)
	return fields
}

// SetField sets FIELD or BLOCK.FIELD.
func SetField(fields map[string]any, name string, value any) {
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

// Read reads the file, and says what there is to know of its conversion.
func (f *File) Read(con *term.Console) error {
	if err := f.takeSecrets(con.Getenv); err != nil {
		return err
	}
	err := f.read(con.In)
	for _, note := range f.notes {
		con.Say("%s", note)
	}
	return err
}

func (f *File) read(stdin io.Reader) (err error) {
	if f.Name == "" {
		f.Name, f.data = "the flags", []byte("{}")
		return f.parse()
	}
	if f.python != nil {
		return f.parsePython()
	}
	f.data, err = ReadDocument(f.Name, stdin)
	if errors.Is(err, fs.ErrNotExist) {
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
func (f *File) parseGenerated(spec job.Spec) error {
	f.data, _ = json.Marshal(spec) // A spec is plain data.
	f.generated = true
	return f.parse()
}

// parse reads the data, with the flags over it.
func (f *File) parse() (err error) {
	f.Spec, err = job.Parse(f.data)
	problems, _ := errors.AsType[job.FieldErrors](err)
	if len(f.sets) > 0 {
		if problems = BeyondMending(f.data, f.Spec, problems, f.overrides); len(problems) == 0 {
			problems = f.override()
		}
	}
	if len(problems) == 0 {
		problems = f.loadMatrix()
	}
	return f.Located(slices.Concat(problems, f.missingPaths(), f.checkEnvironment()))
}

func (f *File) overrides(field string) bool {
	_, isSet := f.flagFor(field)
	return isSet
}

// flagFor returns the text of the last flag that sets a field.
func (f *File) flagFor(field string) (text string, isSet bool) {
	for _, set := range slices.Backward(f.sets) {
		if text, isSet = strings.CutPrefix(set, field+"="); isSet {
			return text, true
		}
	}
	return "", false
}

// override lays the flags over the spec, and parses the result. An empty value removes a field.
func (f *File) override() job.FieldErrors {
	fields := FieldsOf(f.Spec)
	f.forgetDerivedArray(fields)
	for _, set := range f.sets {
		switch name, text, found := strings.Cut(set, "="); {
		case !found:
			return job.FieldErrors{{Message: fmt.Sprintf("--set %s: write FIELD=VALUE", secret.Replace(set, secret.Masked))}}
		case text == "" && !strings.Contains(name, ".") && fields[name] != nil:
			delete(fields, name)
		default:
			makeRoomForSecret(fields, name)
			SetField(fields, name, flagValue(name, text))
		}
	}
	data, _ := json.Marshal(fields) // plain data
	var err error
	f.Spec, err = job.Parse(data)
	return Unlocated(err)
}

// Unlocated drops line numbers that are of another text than the user's file.
func Unlocated(err error) job.FieldErrors {
	problems, _ := errors.AsType[job.FieldErrors](err)
	for i := range problems {
		problems[i].Line = 0
	}
	return problems
}

// Located gives each problem its line in the file.
func (f *File) Located(problems job.FieldErrors) error {
	if len(problems) == 0 {
		return nil
	}
	if f.generated {
		problems = Unlocated(problems)
	} else {
		problems = WithLines[job.Spec](f.data, problems, f.overrides)
	}
	return fmt.Errorf("in %s:\n%w", f.Name, problems)
}

// Explain turns a server's refusal of the spec into one about the file.
func (f *File) Explain(err error) error {
	if refusal, ok := errors.AsType[*client.Error](err); ok && len(refusal.Errors) > 0 && refusal.Errors[0].Field != "" {
		return f.Located(Unlocated(refusal.Errors))
	}
	return err
}
