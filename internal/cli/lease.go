package cli

import (
	"context"
	"time"

	"github.com/ebb/ebb/client"
)

// attachWithLease is attach for `ebb run --cancel-on-exit`. It cancels the job on any way
// out that it gets to see. If it is killed, the lease that it has kept renewing lapses.
func (a *app) attachWithLease(ctx context.Context, c *client.Client, id string) error {
	letGo := a.holdLease(ctx, c, id)
	f := &follower{app: a, client: c, id: id, events: true, output: a.jobOutput(), staysForHold: true}
	err := f.follow(ctx)
	letGo()
	if err == nil {
		defer a.suggest(f.job, true)
		return a.conclude(f.job)
	}
	a.cancelOnExit(ctx, c, id)
	if ctx.Err() != nil {
		return exit(interrupted)
	}
	return err
}

// holdLease keeps renewing the job's lease until letGo is called.
func (a *app) holdLease(ctx context.Context, c *client.Client, id string) (letGo func()) {
	renewing, stopRenewing := context.WithCancel(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		a.keepRenewing(renewing, c, id)
	}()
	return func() {
		stopRenewing()
		<-renewed
	}
}

func (a *app) keepRenewing(ctx context.Context, c *client.Client, id string) {
	const renewalsPerLease = 6
	for pause := time.Duration(0); sleep(ctx, pause) == nil; {
		// One request that hangs must not cost the lease.
		try, cancel := context.WithTimeout(ctx, 20*time.Second)
		lease, err := c.Renew(try, id)
		cancel()
		if err != nil && !isTransient(err) {
			a.say("warning: if this command is killed, the job goes on: %v", err)
			return
		}
		pause = max(lease/renewalsPerLease, time.Second)
	}
}

// cancelOnExit hurries, since CI systems kill a process some seconds after they have asked it to end.
func (a *app) cancelOnExit(ctx context.Context, c *client.Client, id string) {
	const limit = 5 * time.Second
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer stop()
	err := persist(ctx, limit, func() error {
		_, err := c.Cancel(ctx, id)
		return err
	})
	if err != nil {
		a.say("job %s could not be canceled (%v); ebb cancels it within minutes, when its lease lapses", id, err)
		return
	}
	a.say("job %s gives up its nodes, as --cancel-on-exit asks", id)
}
