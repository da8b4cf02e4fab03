package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebb/ebb/internal/plumbing/lazyregexp"
)

// Count reads a whole number above zero. It gives 0 for an option that is absent, and the least of a range.
func (all Options) Count(names ...string) (int, error) {
	text, given := all.Lookup(names...)
	least, _, _ := strings.Cut(text, "-")
	n, err := strconv.Atoi(least)
	if given && (err != nil || n < 1 || n > mostCount) {
		return 0, fmt.Errorf("--%s needs a number from 1 to %d, not %.40q", names[0], mostCount, text)
	}
	return n, nil
}

const mostCount = 1_000_000

var (
	timeForm   = lazyregexp.New(`^(?:(\d{1,4})-)?(\d{1,6})(?::(\d{1,7}))?(?::(\d{1,2}))?$`)
	memoryForm = lazyregexp.New(`^(\d+(?:\.\d+)?)([KMGT]?)I?B?$`)
	gpusForm   = lazyregexp.New(`^(?:([A-Za-z][\w.-]*|\d+[A-Za-z][\w.-]*)(?::|$))?(\d{0,5})$`)
	signalForm = lazyregexp.New(`^(?:([RB]{1,2}):)?(?:SIG)?(\w+)(?:@(\d{1,5}))?$`)
	// nameField is a letter of a file's pattern, as in %j.
	nameField = lazyregexp.New(`%\d{0,2}[%A-Za-z]`)
)

// ParseTime reads M, M:S, H:M:S, D-H, D-H:M and D-H:M:S. No limit is 0.
func ParseTime(text string) (limit time.Duration, err error) {
	if slices.Contains([]string{"", "-1", "infinite", "unlimited"}, strings.ToLower(text)) {
		return 0, nil
	}
	m := timeForm.FindStringSubmatch(text)
	if m == nil {
		return 0, fmt.Errorf("--time takes minutes, M:S, H:M:S or D-H:M:S, not %.40q", text)
	}
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	if startsWithMinutes := m[1] == "" && m[4] == ""; startsWithMinutes {
		units = []time.Duration{0, time.Minute, time.Second, 0}
	}
	for i, unit := range units {
		n, _ := strconv.Atoi(m[i+1]) // One that is absent is 0.
		limit += time.Duration(n) * unit
	}
	return limit, nil
}

// FormatTime writes a time as sacct does. squeue leaves out hours that are zero, which short asks for.
func FormatTime(d time.Duration, short bool) string {
	s := int(max(d, 0) / time.Second)
	days, hours, minutes, seconds := s/86400, s/3600%24, s/60%60, s%60
	switch {
	case days > 0:
		return fmt.Sprintf("%d-%02d:%02d:%02d", days, hours, minutes, seconds)
	case !short:
		return fmt.Sprintf("%02d:%02d:%02d", hours, minutes, seconds)
	case hours > 0:
		return fmt.Sprintf("%d:%02d:%02d", hours, minutes, seconds)
	}
	return fmt.Sprintf("%d:%02d", minutes, seconds)
}

// GiB reads an amount of memory, which with no unit is in megabytes.
func (all Options) GiB(name string) (float64, error) {
	if all.Get(name) == "" {
		return 0, nil
	}
	m := memoryForm.FindStringSubmatch(strings.ToUpper(all.Get(name)))
	if m == nil {
		return 0, fmt.Errorf("--%s takes an amount such as 500M or 16G, not %.40q", name, all.Get(name))
	}
	amount, err := strconv.ParseFloat(m[1], 64)
	return amount * map[string]float64{"K": 1.0 / (1 << 20), "": 1.0 / 1024, "M": 1.0 / 1024, "G": 1, "T": 1024}[m[2]], err
}

// GPUs are those that the options ask for, in whichever of Slurm's ways.
type GPUs struct {
	Model                   string
	Total, PerNode, PerTask int
}

// GPUs reads --gres, --gpus, --gpus-per-node and --gpus-per-task.
func (all Options) GPUs() (g GPUs, err error) {
	counts := map[string]*int{"gres": &g.PerNode, "gpus-per-node": &g.PerNode, "gpus": &g.Total, "gpus-per-task": &g.PerTask}
	for _, o := range all {
		text := o.Value
		if counts[o.Name] == nil || strings.EqualFold(text, "none") {
			continue
		}
		if o.Name == "gres" {
			rest, isGPU := strings.CutPrefix(strings.TrimPrefix(text, "gres/")+":", "gpu:")
			if !isGPU {
				return g, fmt.Errorf("--gres=%.40s: ebb counts only GPUs", text)
			}
			text = strings.TrimSuffix(rest, ":")
		}
		m := gpusForm.FindStringSubmatch(text)
		if m == nil {
			return g, fmt.Errorf("--%s=%.40s is not a count of GPUs", o.Name, o.Value)
		}
		g.Model = cmp.Or(strings.ToUpper(m[1]), g.Model)
		*counts[o.Name], _ = strconv.Atoi(cmp.Or(m[2], "1")) // It has only digits.
	}
	return g, nil
}

// Signal is what --signal asks for.
type Signal struct {
	// Number is Linux's.
	Number int
	// Before is how long before the time limit it comes.
	Before time.Duration
	// ToScript sends it to the batch script alone, and not to the steps.
	ToScript bool
}

// signals are those that a program can catch, and pass on.
var signals = map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "USR1": 10, "USR2": 12, "ALRM": 14, "TERM": 15, "CONT": 18, "XCPU": 24}

// ParseSignal reads [B:]NAME[@SECONDS].
func ParseSignal(text string) (Signal, error) {
	m := signalForm.FindStringSubmatch(strings.ToUpper(text))
	for name, number := range signals {
		if m != nil && (m[2] == name || m[2] == strconv.Itoa(number)) {
			seconds, err := strconv.Atoi(cmp.Or(m[3], "60"))
			return Signal{Number: number, Before: time.Duration(seconds) * time.Second, ToScript: strings.Contains(m[1], "B")}, err
		}
	}
	const known = "HUP, INT, QUIT, USR1, USR2, ALRM, TERM, CONT and XCPU"
	return Signal{}, fmt.Errorf("%.40q is not a signal such as USR1@90 or B:TERM@60; ebb sends %s", text, known)
}

// FileName fills in a pattern such as slurm-%j.out. A letter that values lacks stays as it is.
func FileName(pattern string, values map[byte]string) string {
	if strings.Contains(pattern, `\`) {
		return strings.ReplaceAll(pattern, `\`, "")
	}
	return nameField.ReplaceAllStringFunc(pattern, func(found string) string {
		letter := found[len(found)-1]
		value, known := values[letter]
		width, _ := strconv.Atoi(found[1 : len(found)-1]) // With none, it is 0.
		switch number, err := strconv.Atoi(value); {
		case letter == '%':
			return "%"
		case !known:
			return found
		case err == nil && letter != 'x':
			return fmt.Sprintf("%0*d", min(width, 10), number)
		}
		return value
	})
}
