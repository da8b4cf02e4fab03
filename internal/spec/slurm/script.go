package slurm

import (
	"fmt"
	"strings"

	"github.com/google/shlex"

	"github.com/ebb/ebb/internal/plumbing/lazyregexp"
)

// Script is a batch script that has been read.
type Script struct {
	// Body is the text with its #SBATCH lines made plain comments, so that no line's number changes.
	Body    string
	Options Options
	// Problems are the options that could not be read, each with its line.
	Problems []error
	// Late are the numbers of #SBATCH lines after the first command, which Slurm ignores.
	Late []int
}

var directive = lazyregexp.New(`(?m)(?:^|\r)#SBATCH\b`)

// HasDirectives reports whether the text has an #SBATCH line.
func HasDirectives(text string) bool { return directive.MatchString(text) }

// ReadScript reads a script's #SBATCH lines, with any kind of line end.
func ReadScript(text string) (s Script) {
	lineEnds := strings.NewReplacer("\r\n", "\n")
	// A script may print a carriage return. One ends its lines only if the first line shows that.
	if first, _, _ := strings.Cut(text, "\n"); strings.Contains(strings.TrimSuffix(first, "\r"), "\r") {
		lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	}
	lines, started := strings.Split(lineEnds.Replace(text), "\n"), false
	for i, line := range lines {
		options, isDirective := strings.CutPrefix(line, "#SBATCH")
		switch trimmed := strings.TrimSpace(line); {
		case isDirective && !started:
			s.readDirective(i+1, options)
			lines[i] = "#" + trimmed
		case isDirective:
			s.Late = append(s.Late, i+1)
		case trimmed != "" && trimmed[0] != '#':
			started = true
		}
	}
	s.Body = strings.Join(lines, "\n")
	return s
}

func (s *Script) readDirective(number int, line string) {
	words, err := shlex.Split(line)
	if err != nil {
		s.Problems = append(s.Problems, fmt.Errorf("line %d: its quotes do not match", number))
	}
	for len(words) > 0 {
		var given Options
		given, words, err = Sbatch.Parse(words)
		s.Options = append(s.Options, given...)
		if err == nil && len(words) > 0 {
			err, words = fmt.Errorf("ebb does not support %.40q here", words[0]), nil
		}
		if err != nil {
			s.Problems = append(s.Problems, fmt.Errorf("line %d: %w", number, err))
		}
	}
}
