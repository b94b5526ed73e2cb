package persistence

import (
	"bytes"
	"fmt"

	"go.etcd.io/bbolt"
)

// verifyKeys checks what no checksum covers: that bolt's keys are in order, and
// that a search leads to each. A bolt that is opened for writing panics otherwise.
func verifyKeys(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			var previous []byte
			search := bucket.Cursor()
			return bucket.ForEach(func(key, _ []byte) error {
				if found, _ := search.Seek(key); bytes.Compare(previous, key) >= 0 || !bytes.Equal(found, key) {
					return fmt.Errorf("%s has its keys out of order", boltFile)
				}
				previous = key
				return nil
			})
		})
	})
}

// hasEntries reports whether path is a raft-boltdb file, anyone's, with a log in it.
func hasEntries(path string) (found bool) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if err != nil {
		return false // Opening it for writing will report the error, and write nothing.
	}
	defer db.Close()
	if verifyTree(path) != nil {
		return true // It cannot be searched, and must be refused as damaged.
	}
	_ = db.View(func(tx *bbolt.Tx) error {
		if log := tx.Bucket([]byte("logs")); log != nil {
			first, _ := log.Cursor().First()
			found = first != nil
		}
		return nil
	})
	return found
}
