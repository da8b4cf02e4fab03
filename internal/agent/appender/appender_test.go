package appender

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb/ebb/internal/agent/cloud"
)

// blob is an append blob whose requests can fail before or after they take effect.
type blob struct {
	mu            sync.Mutex
	made          bool
	data          []byte
	blocks        int
	before, after func() error
}

func (b *blob) MakeAppendable(context.Context, string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.made = true
	return nil
}

func (b *blob) AppendAt(_ context.Context, _ string, length int64, data []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.before()
	if err != nil {
		return err
	}
	if length == int64(len(b.data)) {
		b.data = append(b.data, data...)
		b.blocks++
	}
	return b.after()
}

func succeed() error { return nil }

func newAppender(b *blob) *Appender {
	return New("log", Options{Storage: b, Tick: 2 * time.Second, Stall: time.Hour, Sent: func() {}})
}

func TestEveryByteArrivesOnceThroughFailuresAndLostReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faults, content := rand.New(rand.NewPCG(1, 2)), rand.NewChaCha8([32]byte{})
		sometimes := func() error {
			if faults.IntN(3) == 0 {
				return io.ErrUnexpectedEOF
			}
			return nil
		}
		b := &blob{before: sometimes, after: sometimes}
		a := newAppender(b)
		var want bytes.Buffer
		for i := range 300 {
			_, err := io.CopyN(io.MultiWriter(a, &want), content, int64(i*500))
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Duration(i%3) * time.Second)
		}
		err := a.Flush()
		if err != nil || !bytes.Equal(b.data, want.Bytes()) {
			t.Errorf("%d of %d bytes arrived (%v)", len(b.data), want.Len(), err)
		}
	})
}

func TestOutputShowsWithinATickAndSilenceMakesNoBlob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &blob{before: succeed, after: succeed}
		a := newAppender(b)
		err := a.Flush()
		if err != nil || b.made {
			t.Errorf("a blob was made for nothing (%v)", err)
		}
		_, _ = io.WriteString(a, "round 1\n")
		time.Sleep(a.Tick)
		synctest.Wait()
		if string(b.data) != "round 1\n" {
			t.Errorf("got %q", b.data)
		}
	})
}

func TestNinetyDaysOfChatterFitInOneBlob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &blob{before: succeed, after: succeed}
		a := newAppender(b)
		// One byte always waits, as it would with a job that never stops printing.
		for end := time.Now().AddDate(0, 0, 90); time.Now().Before(end); time.Sleep(a.pause()) {
			_, _ = io.WriteString(a, ".")
			synctest.Wait()
		}
		err := a.Flush()
		if err != nil || b.blocks > 50_000 {
			t.Errorf("%d blocks (%v)", b.blocks, err)
		}
	})
}

func TestWritersWaitInAnOutageUntilTheBlobIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAppender(&blob{before: func() error { return io.ErrUnexpectedEOF }})
		accepted := make(chan int64)
		go func() {
			n, _ := io.Copy(a, rand.NewChaCha8([32]byte{}))
			accepted <- n
		}()
		time.Sleep(time.Minute)
		err := a.Flush()
		if n := <-accepted; !errors.Is(err, errStalled) || n > backlog+2*largestBlock {
			t.Errorf("%d bytes were held in memory (%v)", n, err)
		}
		time.Sleep(time.Minute) // the sender leaves after its pause
	})
}

func TestALastingRefusalHoldsNobodyUp(t *testing.T) {
	full := &cloud.Refusal{Status: http.StatusConflict, Code: "BlockCountExceedsLimit"}
	a := newAppender(&blob{before: func() error { return full }})
	_, err := io.Copy(a, rand.NewChaCha8([32]byte{}))
	if !errors.Is(err, full) || !errors.Is(a.Flush(), full) {
		t.Errorf("got %v", err)
	}
}
