package cli

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/ebb/ebb/job"
)

// screen keeps one live line below all other output. On anything but a terminal
// it is nil, and does nothing.
type screen struct {
	file   *os.File
	colour bool

	mu          sync.Mutex
	text, shown string
	// midLine means that the cursor is behind output that has no newline yet.
	midLine bool
}

// useTerminal has the app's output go around a live line, if stderr can show one.
func (a *app) useTerminal() {
	file, is := a.err.(*os.File)
	if !is || !term.IsTerminal(int(file.Fd())) || a.getenv("TERM") == "dumb" {
		return
	}
	printsCodes := runtime.GOOS == "windows" && a.getenv("WT_SESSION") == "" // Windows' old console does.
	a.screen = &screen{file: file, colour: a.getenv("NO_COLOR") == "" && !printsCodes}
	a.err = above{a.screen, file}
	if out, is := a.out.(*os.File); is && term.IsTerminal(int(out.Fd())) {
		a.out, a.outOnScreen = above{a.screen, out}, true
	}
}

// above writes output above the live line.
type above struct {
	*screen
	to io.Writer
}

func (w above) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.draw("")
	n, err := w.to.Write(p)
	if n > 0 {
		w.midLine = p[n-1] != '\n'
	}
	w.draw(w.text)
	return n, err
}

func (s *screen) draw(text string) {
	if s.midLine || text == s.shown {
		return
	}
	fmt.Fprintf(s.file, "\r%s\r%s", strings.Repeat(" ", len([]rune(s.shown))), text)
	s.shown = text
}

// live replaces the line; "" takes it away.
func (s *screen) live(format string, args ...any) {
	if s == nil {
		return
	}
	width, _, err := term.GetSize(int(s.file.Fd()))
	if err != nil || width < 2 {
		width = 80
	}
	line := []rune(plain(fmt.Sprintf(format, args...)))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = string(line[:min(len(line), width-1)])
	s.draw(s.text)
}

// stateColours are the terminal's codes for green, red and yellow.
var stateColours = map[job.State]string{job.Succeeded: "32", job.Failed: "31", job.Canceled: "33"}

// paint takes text that is already plain.
func (s *screen) paint(state job.State, text string) string {
	if s == nil || !s.colour || stateColours[state] == "" {
		return text
	}
	return "\x1b[" + stateColours[state] + "m" + text + "\x1b[0m"
}
