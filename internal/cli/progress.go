package cli

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// transfer shows how far some bytes have come. In a pipe, it says so every ten seconds.
// It is safe for concurrent use.
type transfer struct {
	*app
	verb  string
	total int64

	mu sync.Mutex
	// moved is the part of done that was not there already, and gives the rate.
	done, moved int64
	start, said time.Time
}

func (a *app) transfer(verb string, total int64) *transfer {
	return &transfer{app: a, verb: verb, total: total, start: time.Now(), said: time.Now()}
}

// Write counts the bytes.
func (t *transfer) Write(p []byte) (int, error) {
	t.advance(int64(len(p)), int64(len(p)))
	return len(p), nil
}

func (t *transfer) advance(done, moved int64) {
	const redrawEvery, sayEvery = 100 * time.Millisecond, 10 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	first := t.done == 0
	t.done, t.moved = t.done+done, t.moved+moved
	if since := time.Since(t.said); t.screen != nil && (first || since > redrawEvery) {
		t.screen.live("%s: %s %s", t.verb, t.bar(), t.figures())
		t.said = time.Now()
	} else if since > sayEvery {
		t.say("%s: %s", t.verb, t.figures())
		t.said = time.Now()
	}
}

func (t *transfer) percent() int { return int(min(100*t.done/max(t.total, 1), 100)) }

func (t *transfer) bar() string {
	const width = 20
	return fmt.Sprintf("[%-*s]", width, strings.Repeat("#", width*t.percent()/100))
}

func (t *transfer) figures() string {
	rate := int64(float64(t.moved) / max(time.Since(t.start).Seconds(), 0.1))
	return fmt.Sprintf("%d%% of %s, at %s/s", t.percent(), size(t.total), size(rate))
}

// size has decimal units, as storage and networks do.
func size(bytes int64) string {
	scale := 1e12
	for _, unit := range []string{"TB", "GB", "MB", "kB"} {
		if float64(bytes) >= scale {
			return fmt.Sprintf("%.1f %s", float64(bytes)/scale, unit)
		}
		scale /= 1000
	}
	return fmt.Sprint(bytes, " B")
}

// counted gives a number with its noun.
func counted(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}
