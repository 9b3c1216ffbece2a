// Package boltfile is the bbolt file: the retained records by revision, the
// metadata entries, and the checkpoint that vouches for both.
//
// bbolt checksums only its meta pages, and trusts the others. So here the pages
// are checked before bbolt sees them, every value has a checksum, and every call
// turns a panic into an error that names the file. docs/format.md gives the bytes.
package boltfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
	"github.com/logbook/logbook/store/internal/log/disk/filelock"
)

var (
	stateBucket   = []byte("state")
	recordsBucket = []byte("records")
	metaBucket    = []byte("meta")

	formatKey     = []byte("format")
	checkpointKey = []byte("checkpoint")
)

// pageSize is large because typical objects waste much of a smaller page.
const pageSize = 16 << 10

// Archive can be read from many goroutines. [Archive.Commit] and
// [Archive.State] are for one at a time.
type Archive struct {
	path       string
	db         *bolt.DB
	file       *os.File // bbolt's
	checkpoint checkpoint

	lastCommit atomic.Int64 // bbolt's number for the newest that this Archive made
	wedged     atomic.Bool  // a panic has left bbolt's write lock held
}

// Create makes the empty file at path into the archive of a new database.
func Create(path string) (id record.ID, err error) {
	rand.Read(id[:])
	return id, create(path, id)
}

func create(path string, id record.ID) error {
	a := &Archive{path: path, checkpoint: checkpoint{ID: id, State: record.EmptyState()}}
	if err := a.openBolt(false); err != nil {
		return err
	}
	err := a.update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{stateBucket, recordsBucket, metaBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		state := tx.Bucket(stateBucket)
		return errors.Join(
			state.Put(formatKey, sealFixed(record.Format)),
			state.Put(checkpointKey, sealFixed(a.checkpoint)))
	})
	return errors.Join(err, a.Close())
}

// Open opens an existing archive and reads its checkpoint. A reader does without
// the freelist, so that a wrong one leaves a way to the data.
func Open(path string, readOnly bool) (*Archive, error) {
	if err := checkPages(path, !readOnly); err != nil {
		return nil, err
	}
	a := &Archive{path: path}
	if err := a.openBolt(readOnly); err != nil {
		return nil, err
	}
	if err := a.view(a.readCheckpoint); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// CheckPages checks the structure of an archive that nobody is writing, as a
// writable [Open] does: with the freelist.
func CheckPages(path string) error {
	return checkPages(path, true)
}

func checkPages(path string, needsFreelist bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		err = boltcheck.Pages(file, info.Size(), pageSize)
	}
	if !needsFreelist && errors.Is(err, boltcheck.ErrFreelist) {
		err = nil
	}
	return errors.Join(asDamage(path, err), file.Close())
}

// asDamage leaves alone an error of the system, which says nothing of the content.
func asDamage(path string, err error) error {
	if err == nil || errors.As(err, new(*fs.PathError)) {
		return err
	}
	return errs.Damaged(path, "%v", err)
}

func (a *Archive) openBolt(readOnly bool) error {
	options := &bolt.Options{
		ReadOnly:     readOnly,
		Timeout:      time.Nanosecond, // 0 would wait for the lock for ever
		FreelistType: bolt.FreelistMapType,
		PageSize:     pageSize,
		NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			a.file, err = os.OpenFile(name, flag, mode)
			return a.file, err
		},
	}
	// Remapping waits for readers, so map plenty. Windows would size the file to it.
	if runtime.GOOS != "windows" && strconv.IntSize == 64 {
		options.InitialMmapSize = 1 << 30
	}
	err := a.guard(func() (err error) {
		a.db, err = bolt.Open(a.path, 0o600, options)
		return err
	})
	var errno syscall.Errno
	switch {
	case err == nil:
		return nil
	case errors.As(err, &errno): // the system's refusal, such as to map the file, is no damage
		return fmt.Errorf("open %s: %w", a.path, errno)
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%w: %s is locked", errs.ErrInUse, a.path)
	case errors.Is(err, errs.ErrDamaged): // bbolt panicked, and kept the file locked
		return errors.Join(err, filelock.Release(a.file))
	}
	return a.damaged("%v", err)
}

func (a *Archive) readCheckpoint(tx *bolt.Tx) error {
	state := tx.Bucket(stateBucket)
	var format uint32
	switch {
	case state == nil || !unsealFixed(state.Get(formatKey), &format):
		return a.damaged("it has no intact format version")
	case format > record.Format:
		return errs.NewerFormat(a.path, format, record.Format)
	case !unsealFixed(state.Get(checkpointKey), &a.checkpoint):
		return a.damaged("it has no intact checkpoint")
	case tx.Bucket(recordsBucket) == nil || tx.Bucket(metaBucket) == nil:
		return a.damaged("a bucket is missing")
	}
	return nil
}

// ID returns the identity of the database.
func (a *Archive) ID() record.ID {
	return a.checkpoint.ID
}

// State returns where the log stood at the checkpoint.
func (a *Archive) State() record.State {
	return a.checkpoint.State
}

// Close waits for the reads under way.
func (a *Archive) Close() error {
	if a.wedged.Load() { // bbolt's Close would wait for ever. The mapping is given up.
		return filelock.Release(a.file)
	}
	if a.db.IsReadOnly() {
		// bbolt leaves a reader's lock to the closing of the file, which a fork
		// under way would outlast. At worst that is what happens here too.
		_ = filelock.Unlock(a.file)
	}
	return a.db.Close()
}

func (a *Archive) damaged(format string, args ...any) error {
	return errs.Damaged(a.path, format, args...)
}
