package simulation

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebb/ebb/internal/store/blobs"
	"github.com/ebb/ebb/internal/store/state"
	"github.com/ebb/ebb/internal/testkit"
)

type store struct {
	*world
	rows    map[string]map[string]state.Row
	version int
	// rowsRead counts every row handed to the engine.
	rowsRead int
	// bytesRead counts the bytes of rows that were read by key.
	bytesRead int
}

func newStore(w *world) *store { return &store{world: w, rows: map[string]map[string]state.Row{}} }

func (s *store) Get(ctx context.Context, partition, key string) (row state.Row, err error) {
	err = s.call(ctx, "store", "get "+partition, false, func() error {
		if row = s.rows[partition][key]; row.ETag == "" {
			return state.ErrNotFound
		}
		s.rowsRead++
		s.bytesRead += len(row.Data)
		return nil
	})
	return row, err
}

func (s *store) Put(ctx context.Context, row state.Row) (string, error) {
	err := s.call(ctx, "store", "put "+row.Partition, true, func() error {
		if err := row.Check(); err != nil {
			return err
		}
		if s.rows[row.Partition][row.Key].ETag != row.ETag {
			return state.ErrConflict
		}
		if s.rows[row.Partition] == nil {
			s.rows[row.Partition] = map[string]state.Row{}
		}
		s.version++
		s.trace.Write(row.Data)
		row.ETag = strconv.Itoa(s.version)
		s.rows[row.Partition][row.Key] = row
		if row.Partition == "job" {
			s.checks.rowWritten(row.Data)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return row.ETag, nil
}

func (s *store) Delete(ctx context.Context, partition, key string) error {
	return s.call(ctx, "store", "delete "+partition, true, func() error {
		delete(s.rows[partition], key)
		return nil
	})
}

func (s *store) List(ctx context.Context, partition, after string, limit int) (rows []state.Row, err error) {
	err = s.call(ctx, "store", "list "+partition, false, func() error {
		for _, key := range slices.Sorted(maps.Keys(s.rows[partition])) {
			if key > after && (limit == 0 || len(rows) < limit) {
				rows = append(rows, s.rows[partition][key])
			}
		}
		s.rowsRead += len(rows)
		return nil
	})
	return rows, err
}

type blob struct {
	data     []byte
	modified time.Time
}

type blobStore struct {
	*world
	all map[string]blob
}

func (b blobStore) Put(ctx context.Context, name string, r io.ReadSeeker) error {
	return b.call(ctx, "blobs", "put blob", true, func() error {
		data, err := io.ReadAll(r)
		b.all[name] = blob{data, b.now}
		b.trace.Write(data)
		return err
	})
}

func (b blobStore) PutOnce(ctx context.Context, name string, data []byte) error {
	return b.call(ctx, "blobs", "put blob once", true, func() error {
		if _, exists := b.all[name]; !exists {
			b.all[name] = blob{data, b.now}
		}
		return nil
	})
}

func (b blobStore) Append(ctx context.Context, name string, _ int64, data []byte) error {
	return b.Put(ctx, name, bytes.NewReader(append(b.all[name].data, data...)))
}

func (b blobStore) Open(ctx context.Context, name string, offset int64) (r io.ReadCloser, err error) {
	err = b.call(ctx, "blobs", "open blob", false, func() error {
		found, exists := b.all[name]
		if !exists {
			return blobs.ErrNotFound
		}
		r = io.NopCloser(bytes.NewReader(found.data[min(offset, int64(len(found.data))):]))
		return nil
	})
	return r, err
}

func (b blobStore) List(ctx context.Context, prefix string) (infos []blobs.Info, err error) {
	err = b.call(ctx, "blobs", "list blobs", false, func() error {
		for _, name := range slices.Sorted(maps.Keys(b.all)) {
			if strings.HasPrefix(name, prefix) {
				infos = append(infos, blobs.Info{Name: name, Size: int64(len(b.all[name].data)), Modified: b.all[name].modified})
			}
		}
		return nil
	})
	return infos, err
}

func (b blobStore) Delete(ctx context.Context, name string) error {
	return b.call(ctx, "blobs", "delete blob", true, func() error {
		delete(b.all, name)
		return nil
	})
}

func (b blobStore) DeleteAll(ctx context.Context, prefix string) error {
	return b.call(ctx, "blobs", "delete blobs", true, func() error {
		maps.DeleteFunc(b.all, func(name string, _ blob) bool { return strings.HasPrefix(name, prefix) })
		return nil
	})
}

func (b blobStore) Signer(ctx context.Context, life time.Duration) (blobs.Signer, error) {
	return testkit.Signer{Until: b.now.Add(cmp.Or(b.keyLife, life))}, b.call(ctx, "blobs", "get a key", false, func() error { return nil })
}

func (b blobStore) URL(name string) string { return name }

// broker is the steps queue together with the host that drains it.
type broker struct{ *world }

func (b broker) Send(ctx context.Context, body []byte, at time.Time) error {
	return b.call(ctx, "queue", "send", true, func() error {
		b.noteInTrace(at, string(body))
		b.post(at, func() { b.deliver(body, 1) })
		return nil
	})
}

// post loses, repeats and delays, and so reorders. A few messages come early.
func (w *world) post(at time.Time, deliver func()) {
	if w.chance(w.chaos.drop) {
		return
	}
	for copies := 0; copies == 0 || w.chance(w.chaos.repeat); copies++ {
		delay := at.Sub(w.now) + w.upTo(100*time.Millisecond)
		if w.chance(w.chaos.delay) {
			delay += w.upTo(2*time.Minute) - 10*time.Second
		}
		w.after(delay, deliver)
	}
}

func (b broker) deliver(body []byte, count int) {
	const maxDeliveries = 4
	var err error
	switch {
	case b.down["queue"]:
		b.after(time.Minute, func() { b.deliver(body, count) })
	case count > maxDeliveries:
		b.spawn(func(ctx context.Context) { b.engine.DeadLetter(ctx, body) }, nil)
	default:
		b.spawn(func(ctx context.Context) { err = b.engine.Step(ctx, body, count) }, func(crashed bool) {
			if crashed {
				b.after(time.Minute, func() { b.deliver(body, count+1) }) // when the lock ends
			} else if err != nil {
				b.after(0, func() { b.deliver(body, count+1) })
			}
		})
	}
}
