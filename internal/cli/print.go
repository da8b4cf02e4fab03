package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// plain spells out what a terminal would obey or hide.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// say writes a line of progress or advice to stderr.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.err, plain(fmt.Sprintf(format, args...)))
}

// print writes a line of the result to stdout.
func (a *app) print(format string, args ...any) {
	fmt.Fprintln(a.out, plain(fmt.Sprintf(format, args...)))
}

func (a *app) printJSON(v any) error {
	var text strings.Builder
	out := json.NewEncoder(&text)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	if err := out.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(a.out, unescapedControl.ReplaceAllStringFunc(text.String(), func(character string) string {
		return fmt.Sprintf(`\u%04x`, []rune(character)[0])
	}))
	return err
}

// unescapedControl has the characters that JSON allows as they are, and that a terminal would obey.
var unescapedControl = regexp.MustCompile(`[\x{7f}-\x{9f}\x{61c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// show prints v as JSON, or has asText print it, unless there is an error.
func (a *app) show(v any, err error, asText func()) error {
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(v)
	}
	asText()
	return nil
}

func (a *app) table(rows [][]any) {
	out := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(plain(fmt.Sprint(cell)), "-")
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	out.Flush()
}

// usd never shows an unknown price, or a small one, as zero.
func usd(amount *float64) string {
	switch {
	case amount == nil:
		return "unknown"
	case *amount > 0 && *amount < 0.0001:
		return "<$0.0001"
	case *amount > 0 && *amount < 1:
		return fmt.Sprintf("$%.4f", *amount)
	}
	return fmt.Sprintf("$%.2f", *amount)
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(100 * time.Millisecond)
}

func yes(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}
