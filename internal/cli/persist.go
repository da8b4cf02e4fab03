package cli

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/ebb/ebb/client"
)

// These say how a command bears with a server that does not answer.
const (
	// longestOutage is for a server that has answered before, and may be restarting.
	longestOutage = time.Minute
	// briefOutage is for one that has not, and is more likely misnamed.
	briefOutage = 2 * time.Second
	// retryPause is the time between two tries.
	retryPause = 500 * time.Millisecond
)

// persist repeats a try until it works, fails for good, or the limit has passed.
func persist(ctx context.Context, limit time.Duration, try func() error) error {
	for end := time.Now().Add(limit); ; {
		err := try()
		if err == nil || !isTransient(err) || time.Now().After(end) {
			return err
		}
		if err := sleep(ctx, retryPause); err != nil {
			return err
		}
	}
}

// isTransient reports whether an error may be gone on the next try.
func isTransient(err error) bool {
	// A reply that is cut short gives another error. This one comes from a server that is not ebb.
	if _, isNoJSON := errors.AsType[*json.SyntaxError](err); isNoJSON {
		return false
	}
	refusal, answered := errors.AsType[*client.Error](err)
	return !answered || refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusTooManyRequests
}

func isStatus(err error, status int) bool {
	refusal, answered := errors.AsType[*client.Error](err)
	return answered && refusal.Status == status
}

func isUnreachable(err error) bool {
	_, is := errors.AsType[*url.Error](err)
	return is
}

// sleep fails if the context ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// longer is the pause after this one, for a command that polls. It starts short, since a
// simulated Azure answers within moments.
func longer(pause time.Duration) time.Duration { return pause + pause/4 + 50*time.Millisecond }
