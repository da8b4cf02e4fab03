package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/words"
)

// A long history keeps its beginning and its end, which say the most.
const mostEvents, firstEventsKept = 100, 20

// CallStep marks a user's call in the history.
const CallStep = "exec"

// Beyond callsKept, calls make room in a full history before anything else does.
const callsKept = 50

// Note adds a line to a job's history from outside its steps.
func Note(j *rows.Job, now time.Time, step, text string) {
	newDecision(j, Observation{}, now).note(step, "%s", text)
}

// note adds a line to the job's history, unless it repeats the last one.
func (d *Decision) note(step, format string, args ...any) {
	event := job.Event{Time: d.now, Step: step, Message: words.Clip(fmt.Sprintf(format, args...))}
	if n := len(d.Events); n > 0 && d.Events[n-1].Message == event.Message {
		return
	}
	if len(d.Events) >= mostEvents {
		drop := leastWanted(d.Events)
		d.Events = slices.Delete(d.Events, drop, drop+1)
	}
	d.Events = append(d.Events, event)
	d.News = append(d.News, event)
}

// leastWanted is the index of the event that a full history drops.
func leastWanted(events []job.Event) int {
	var calls []int
	for i, event := range events {
		if event.Step == CallStep {
			calls = append(calls, i)
		}
	}
	if len(calls) > callsKept {
		return calls[0]
	}
	return firstEventsKept
}

// say sets what the job is doing or waiting for. An outcome's message stays.
func (d *Decision) say(format string, args ...any) {
	text := words.Clip(fmt.Sprintf(format, args...))
	if text != d.Message && !d.State.Final() {
		d.Message = text
		d.note(StepOf(d.Job), "%s", text)
	}
}

// warn also puts the warning in the history, where whoever follows the job sees it at once.
func (d *Decision) warn(text string) {
	d.Warnings = append(d.Warnings, text)
	d.note(StepOf(d.Job), "warning: %s", text)
}
