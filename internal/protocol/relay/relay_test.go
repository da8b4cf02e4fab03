package relay_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/protocol/relay"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

func checkEchoes(t *testing.T, conn net.Conn) {
	t.Helper()
	sent := strings.Repeat("0123456789", 100_000)
	go func() { _, _ = io.WriteString(conn, sent) }() // A failure shows in the read.
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != sent {
		t.Errorf("other bytes came back (%v)", err)
	}
}

func TestATicketOpensOneEntityForOneThingUntilItExpires(t *testing.T) {
	r := simkit.NewRelay(t, "ours", "ours-too")
	at := func(ticket relay.Ticket, name string) relay.Ticket {
		ticket.Address = strings.Replace(ticket.Address, "$hc/ours", "$hc/"+name, 1)
		return ticket
	}
	listen, send := r.Ticket(relay.ListenRule, "ours", time.Hour), r.Ticket(relay.SendRule, "ours", time.Hour)
	_, err := send.Connect(t.Context(), r.Client)
	testkit.Says(t, err, "404") // Nobody listens yet.
	listener, err := listen.Listen(t.Context(), r.Client, echo)
	testkit.Check(t, err)
	defer listener.Close()

	for ticket, want := range map[relay.Ticket]string{
		at(send, "ours-too"): "403", listen: "403", at(send, "none"): "404", r.Ticket(relay.SendRule, "ours", -time.Second): "401",
		{Address: send.Address, Token: strings.Replace(send.Token, "&se=", "&se=1", 1)}: "401", {Address: send.Address}: "401",
	} {
		_, err := ticket.Connect(t.Context(), r.Client)
		testkit.Says(t, err, want)
	}
	for ticket, want := range map[relay.Ticket]string{at(listen, "ours-too"): "403", send: "403", r.Ticket(relay.ListenRule, "ours", -time.Second): "401"} {
		_, err := ticket.Listen(t.Context(), r.Client, echo)
		testkit.Says(t, err, want)
	}
	conn, err := send.Connect(t.Context(), r.Client)
	testkit.Check(t, err)
	defer conn.Close()
	checkEchoes(t, conn)
}

func TestAConnectionOutlastsItsListenerButNotItsEntity(t *testing.T) {
	r := simkit.NewRelay(t, "ours")
	listener, err := r.Ticket(relay.ListenRule, "ours", time.Hour).Listen(t.Context(), r.Client, echo)
	testkit.Check(t, err)
	testkit.Check(t, listener.Renew(t.Context(), r.Ticket(relay.ListenRule, "ours", 2*time.Hour)))
	conn, err := r.Ticket(relay.SendRule, "ours", time.Hour).Connect(t.Context(), r.Client)
	testkit.Check(t, err)
	defer conn.Close()
	testkit.Check(t, listener.Renew(t.Context(), r.Ticket(relay.ListenRule, "ours", -time.Second)))
	<-listener.Ended()
	checkEchoes(t, conn)

	listed, err := r.List(t.Context(), azure.RelayNamespace)
	testkit.Check(t, err)
	testkit.Says(t, listed, "ours", "mark owner")
	for range 2 {
		testkit.Check(t, r.Delete(t.Context(), azure.RelayNamespace, "ours"))
	}
	if n, _ := io.Copy(io.Discard, conn); n != 0 {
		t.Errorf("%d more bytes came", n)
	}
}
