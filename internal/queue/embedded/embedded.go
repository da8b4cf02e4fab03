// Package embedded is a broker in one local file, with Service Bus's names and
// its peek-lock delivery. Messages are handed out from memory, and the file is read
// only at a start. So locks end with the process.
package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/ebb/ebb/internal/boltfile"
	"github.com/ebb/ebb/internal/diskfull"
	"github.com/ebb/ebb/internal/queue"
	"github.com/ebb/ebb/internal/quickjson"
)

// Broker holds any number of queues.
type Broker struct {
	db    *boltfile.File
	lines sync.Map
	// serial is the number of the latest message. The file has it as the sequence of its meta bucket.
	serial atomic.Uint64
}

// message is stored in the bucket that has its queue's name.
type message struct {
	// key is the due time and the serial number, big-endian, so that keys sort in the order of delivery.
	key []byte

	ID       string    `json:"id"`
	Body     []byte    `json:"body"`
	Enqueued time.Time `json:"enqueued"`
	// Count is the number of deliveries so far.
	Count int `json:"count"`
}

func keyOf(due time.Time, serial uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(due.UnixNano())), serial)
}

func (m message) due() time.Time { return time.Unix(0, int64(binary.BigEndian.Uint64(m.key))) }

// Open opens or makes the file.
func Open(path string) (*Broker, error) {
	db, err := boltfile.Open(path, "queue 1")
	if err != nil {
		return nil, err
	}
	b := &Broker{db: db}
	if err := db.Update(b.load); err != nil {
		return nil, errors.Join(diskfull.Explain(filepath.Dir(path), err), db.Close())
	}
	return b, nil
}

func (b *Broker) load(tx *bolt.Tx) error {
	b.serial.Store(tx.Bucket(boltfile.Meta).Sequence())
	return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		if bytes.Equal(name, boltfile.Meta) {
			return nil
		}
		return b.line(string(name)).load(tx, bucket)
	})
}

// load counts a delivery for each message that the last process may have had in hand.
// That spares every delivery a write of its own.
func (l *line) load(tx *bolt.Tx, bucket *bolt.Bucket) error {
	err := bucket.ForEach(func(key, value []byte) error {
		m := message{key: bytes.Clone(key)}
		err := quickjson.Unmarshal(value, &m)
		l.waiting = append(l.waiting, m)
		return err
	})
	for i := 0; err == nil && i < len(l.waiting) && !l.waiting[i].due().After(time.Now()); i++ {
		l.waiting[i].Count++
		err = l.store(tx, l.waiting[i])
	}
	return err
}

func (l *line) store(tx *bolt.Tx, m message) error {
	bucket, err := tx.CreateBucketIfNotExists(l.name)
	if err != nil {
		return err
	}
	value, err := quickjson.Marshal(m)
	if err != nil {
		return err
	}
	return bucket.Put(m.key, value)
}

func (l *line) erase(tx *bolt.Tx, m message) error {
	bucket, err := tx.CreateBucketIfNotExists(l.name)
	if err != nil {
		return err
	}
	return bucket.Delete(m.key)
}

// Close frees the file for another process.
func (b *Broker) Close() error { return b.db.Close() }

// Queue returns the named queue. NAME/$deadletterqueue holds its dead letters.
func (b *Broker) Queue(name string) queue.Queue { return b.line(name) }

func (b *Broker) line(name string) *line {
	l, _ := b.lines.LoadOrStore(name, &line{broker: b, name: []byte(name), changed: make(chan struct{})})
	return l.(*line)
}
