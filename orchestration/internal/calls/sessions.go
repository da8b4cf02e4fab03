package calls

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/ebb/ebb/internal/compute"
	"github.com/ebb/ebb/internal/plumbing/fanout"
	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/internal/protocol/problem"
	"github.com/ebb/ebb/internal/protocol/relay"
	"github.com/ebb/ebb/internal/server/prices"
	"github.com/ebb/ebb/internal/store/blobs"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
	"github.com/ebb/ebb/orchestration/internal/words"
)

// ticketLife is long, because Microsoft's documents leave open whether Azure ends a connection whose token has expired.
// A ticket alone opens no session, and is worth nothing once its entity has gone with the attempt.
const ticketLife = 7 * 24 * time.Hour

// Enter announces a session to its node, once it is in the job's history. A session is named and counted like a call.
func (d Desk) Enter(ctx context.Context, id, name, by string, request job.SessionRequest) (job.SessionTicket, error) {
	session := node.Session{ID: name}
	if err := session.KeyHash.UnmarshalText([]byte(request.KeySHA256)); err != nil {
		return job.SessionTicket{}, problem.Field("key_sha256", "must be a SHA-256 hash, in hex")
	}
	j, attempt, folder, err := d.locateLive(ctx, id, name)
	switch {
	case err != nil:
		return job.SessionTicket{}, err
	case d.Config.Relay == "":
		return job.SessionTicket{}, problem.New(http.StatusConflict,
			"this deployment has no namespace of Azure Relay; `make deploy` adds one, and `ebb exec` needs none")
	case !j.Open().Agent.TakesSessions:
		return job.SessionTicket{}, problem.New(http.StatusConflict, "an earlier release has started job %s, which only `ebb exec` can enter", id)
	}
	entrance := j.Open().EntranceOf(request.Node)
	if entrance == nil {
		entrance = d.newEntrance(ctx, id, attempt, request.Node)
	}
	var connect relay.Ticket
	if session.Listen, connect, err = d.sign(ctx, entrance); err != nil {
		return job.SessionTicket{}, err
	}
	text := fmt.Sprintf("session %s by %s enters node %d", shortName(name), by, request.Node)
	err = d.record(ctx, id, attempt, request.Node, text, func(a *rows.Attempt) {
		if e := a.EntranceOf(request.Node); e != nil {
			e.Problem = ""
		} else {
			a.Entrances = append(a.Entrances, entrance)
		}
	})
	if err != nil {
		return job.SessionTicket{}, err
	}
	notice := node.Notice{Session: &session, Rank: request.Node}
	return job.SessionTicket(connect), d.Blobs.Append(ctx, folder.Blob(node.NoticesBlob), blobs.AnyLength, notice.Encode())
}

func (d Desk) newEntrance(ctx context.Context, id string, attempt, rank int) *rows.Entrance {
	region := d.Config.RegionOfStorage()
	terms := node.RelayTerms{HourPrice: d.ChargePrice(ctx, prices.RelayHour(region)).OnDemand, GBPrice: d.ChargePrice(ctx, prices.RelayGB(region)).OnDemand}
	return &rows.Entrance{Rank: rank, Namespace: d.Config.Relay, Name: rows.EntranceName(id, attempt, rank), Terms: terms}
}

func (d Desk) sign(ctx context.Context, e *rows.Entrance) (listen, connect relay.Ticket, err error) {
	var tickets [2]relay.Ticket
	err = fanout.Each(ctx, []string{relay.ListenRule, relay.SendRule}, func(ctx context.Context, i int, rule string) (err error) {
		tickets[i], err = d.Relay.Sign(ctx, e.Namespace, rule, e.Name, d.Now().Add(ticketLife))
		return err
	})
	if err != nil {
		status := http.StatusBadGateway
		if refusal := compute.Refusal(err); refusal != nil && !refusal.Passes() { // Clients repeat a request that has failed with 5xx.
			status = http.StatusConflict
		}
		err = problem.New(status, "cannot sign for Azure Relay (%v); `ebb doctor` may say why", err)
	}
	return tickets[0], tickets[1], err
}

// Welcome waits a moment for the node with that rank to answer a session. It is no step, and so may sleep, by the real clock.
func (d Desk) Welcome(ctx context.Context, id, name string, rank int) (job.SessionWelcome, error) {
	const longestWait, longestWelcome = 2 * time.Second, 4 << 10
	j, attempt, folder, err := d.locateLive(ctx, id, name)
	if err == nil {
		err = check(j, attempt, rank)
	}
	if err != nil {
		return job.SessionWelcome{}, err
	}
	var welcome node.Welcome
	if e := j.Open().EntranceOf(rank); e == nil {
		return job.SessionWelcome{}, problem.New(http.StatusNotFound, "node %d of job %s has no session %s", rank, id, name)
	} else if welcome.Problem = e.Problem; e.Problem == "" {
		data, err := d.await(ctx, folder.Blob(node.WelcomeBlob(name)), 0, longestWelcome, longestWait)
		if err != nil || len(data) == 0 {
			return job.SessionWelcome{}, err
		} else if json.Unmarshal(data, &welcome) != nil {
			welcome.Problem = "its answer makes no sense"
		}
	}
	if welcome.Problem != "" {
		return job.SessionWelcome{}, problem.New(http.StatusConflict, "node %d cannot be entered: %s", rank, words.Clip(welcome.Problem))
	}
	return job.SessionWelcome{HostKey: welcome.HostKey}, nil
}
