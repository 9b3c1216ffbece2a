package boltfile

import (
	"unsafe"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
)

// A cycle can be written into the file while it is open, and no recover stops bbolt
// from following one. So reads use boltcheck's Tree in place of bbolt's cursor, and
// each write is checked first. Nothing outside this file calls Tx.Bucket.

// mapping returns bbolt's own memory mapping. It stays in place until tx ends or starts to commit.
func mapping(tx *bolt.Tx) boltcheck.Mapping {
	info := tx.DB().Info()
	start := *(**byte)(unsafe.Pointer(&info.Data)) // an address outside Go's heap, which bbolt gives as a number
	return boltcheck.Mapping{Data: unsafe.Slice(start, tx.Size()), PageSize: info.PageSize}
}

// bucketTree returns the top-level tree, whose values are the buckets.
func bucketTree(tx *bolt.Tx) (boltcheck.Tree, error) {
	return mapping(tx).Tree(uint64(tx.Cursor().Bucket().Root()))
}

// readBucket returns a bucket as it was when tx began.
func (f *File) readBucket(tx *bolt.Tx, name []byte) (boltcheck.Tree, error) {
	tree, err := bucketTree(tx)
	if err == nil {
		tree, err = tree.Bucket(name)
	}
	return tree, asDamage(f.path, err)
}

// writableBucket is a bbolt bucket that checks the pages each call will use.
type writableBucket struct {
	path  string
	bolt  *bolt.Bucket
	check *boltcheck.WriteCheck
}

func (f *File) writeBucket(tx *bolt.Tx, name []byte) (writableBucket, error) {
	tree, err := bucketTree(tx)
	if err == nil {
		err = boltcheck.NewWriteCheck(tree).BeforePut(name) // the commit stores the bucket's new root there
	}
	if err == nil {
		tree, err = tree.Bucket(name)
	}
	if err != nil {
		return writableBucket{}, asDamage(f.path, err)
	}
	return writableBucket{f.path, tx.Bucket(name), boltcheck.NewWriteCheck(tree)}, nil
}

func (b writableBucket) get(key []byte) ([]byte, error) {
	if err := b.check.BeforePut(key); err != nil {
		return nil, asDamage(b.path, err)
	}
	return b.bolt.Get(key), nil
}

func (b writableBucket) put(key, value []byte) error {
	if err := b.check.BeforePut(key); err != nil {
		return asDamage(b.path, err)
	}
	return b.bolt.Put(key, value)
}

func (b writableBucket) delete(key []byte) error {
	if err := b.check.BeforeDelete(key); err != nil {
		return asDamage(b.path, err)
	}
	return b.bolt.Delete(key)
}
