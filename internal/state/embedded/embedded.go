// Package embedded keeps rows in one local file, synced on every write.
package embedded

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ebb/ebb/internal/boltfile"
	"github.com/ebb/ebb/internal/state"
)

// A partition is a bucket. A value is the ETag, of this length, and the data.
const etagLength = 16

// Store implements state.Store.
type Store struct{ db *boltfile.File }

// Open opens or makes the file.
func Open(path string) (*Store, error) {
	db, err := boltfile.Open(path, "state 1")
	if err != nil {
		return nil, err
	}
	return &Store{db}, nil
}

// Close frees the file for another process.
func (s *Store) Close() error { return s.db.Close() }

func rowOf(partition string, key, value []byte) state.Row {
	return state.Row{Partition: partition, Key: string(key), ETag: string(value[:etagLength]), Data: bytes.Clone(value[etagLength:])}
}

// Get implements state.Store.
func (s *Store) Get(_ context.Context, partition, key string) (row state.Row, err error) {
	if err := state.CheckKeys(partition, key); err != nil {
		return row, err
	}
	err = s.db.View(func(tx *bolt.Tx) error {
		if b := tx.Bucket([]byte(partition)); b != nil {
			if value := b.Get([]byte(key)); value != nil {
				row = rowOf(partition, []byte(key), value)
				return nil
			}
		}
		return state.ErrNotFound
	})
	return row, err
}

// Put implements state.Store.
func (s *Store) Put(_ context.Context, row state.Row) (etag string, err error) {
	if err := row.Check(); err != nil {
		return "", err
	}
	err = s.db.Write(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(row.Partition))
		if err != nil {
			return err
		}
		old := b.Get([]byte(row.Key))
		oldETag := string(old[:min(len(old), etagLength)]) // It is empty if there is no row.
		if oldETag != row.ETag {
			return state.ErrConflict
		}
		version, err := b.NextSequence()
		if err != nil {
			return err
		}
		etag = fmt.Sprintf("%0*x", etagLength, version)
		return b.Put([]byte(row.Key), slices.Concat([]byte(etag), row.Data))
	})
	if err != nil {
		return "", err
	}
	return etag, nil
}

// Delete implements state.Store.
func (s *Store) Delete(_ context.Context, partition, key string) error {
	if err := state.CheckKeys(partition, key); err != nil {
		return err
	}
	return s.db.Write(func(tx *bolt.Tx) error {
		if b := tx.Bucket([]byte(partition)); b != nil {
			return b.Delete([]byte(key))
		}
		return nil
	})
}

// List implements state.Store.
func (s *Store) List(_ context.Context, partition, after string, limit int) (rows []state.Row, err error) {
	if err := state.CheckList(partition, after); err != nil {
		return nil, err
	}
	err = s.db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(partition))
		if b == nil {
			return nil
		}
		c := b.Cursor()
		for k, v := c.Seek([]byte(after + "\x00")); k != nil && (limit == 0 || len(rows) < limit); k, v = c.Next() {
			rows = append(rows, rowOf(partition, k, v))
		}
		return nil
	})
	return rows, err
}
