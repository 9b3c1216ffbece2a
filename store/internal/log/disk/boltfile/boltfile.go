// Package boltfile is the bbolt file: the retained records by revision, the
// metadata entries, and the checkpoint, which has the count and digest of both.
//
// bbolt checksums only its meta pages, and trusts the others. So here the pages
// are checked at open and again before each use, every value has a checksum, and every
// call turns a panic into an error that names the file. docs/format.md gives the bytes.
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

func revKey(rev int64) []byte {
	return byteOrder.AppendUint64(make([]byte, 0, 8), uint64(rev))
}

// pageSize is large because typical objects waste much of a smaller page.
const pageSize = 16 << 10

// File is an open bbolt file. Reads are safe for concurrent use. Calls of
// [File.Commit] and [File.State] must not overlap.
type File struct {
	path       string
	db         *bolt.DB
	osFile     *os.File // opened and closed by bbolt
	checkpoint checkpoint
	format     uint32

	maxSize   int64
	pageBytes int64   // of all pages, in use or free
	metaBytes int64   // of the metadata entries
	largest   Largest // as loaded

	lastTxID        atomic.Int64 // bbolt's ID of the last transaction that this File found or committed
	writeLockLeaked atomic.Bool  // a panic has left bbolt's write lock held
}

// Create makes the empty file at path into the bbolt file of a new database.
func Create(path string) (id record.ID, err error) {
	rand.Read(id[:])
	return id, create(path, id)
}

func create(path string, id record.ID) error {
	f := &File{path: path, checkpoint: checkpoint{ID: id, State: record.EmptyState()}}
	if err := f.openBolt(ReadWrite); err != nil {
		return err
	}
	err := f.update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{recordsBucket, metaBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		state, err := tx.CreateBucket(stateBucket)
		if err != nil {
			return err
		}
		return errors.Join(
			state.Put(formatKey, encodeFixed(record.Format1)),
			state.Put(checkpointKey, encodeFixed(f.checkpoint)))
	})
	return errors.Join(err, f.Close())
}

// Mode is how a file is opened.
type Mode uint8

// The modes.
const (
	ReadWrite Mode = iota
	ReadOnly
	// FirstFit is ReadWrite that takes the first free pages that fit. It keeps
	// the free pages together, but is slower when there are very many.
	FirstFit
)

// Open opens an existing file and reads its checkpoint. A read-only open ignores
// the freelist, so the data can still be read when that is damaged.
func Open(path string, mode Mode) (*File, error) {
	if err := checkPages(path, mode != ReadOnly); err != nil {
		return nil, err
	}
	return Reopen(path, mode)
}

// Reopen is [Open] of a file that this process has just closed. It does not
// check the pages again, so it is quick whatever the size.
func Reopen(path string, mode Mode) (*File, error) {
	f := &File{path: path}
	if err := f.openBolt(mode); err != nil {
		return nil, err
	}
	if err := f.view(f.readCheckpoint); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// CheckPages checks the structure of a file that nobody is writing, as a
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

// asDamage wraps err as ErrDamaged, unless it is an I/O error, which says nothing about the content.
func asDamage(path string, err error) error {
	if err == nil || errors.As(err, new(*fs.PathError)) {
		return err
	}
	return errs.Damaged(path, "%v", err)
}

func (f *File) openBolt(mode Mode) error {
	options := &bolt.Options{
		ReadOnly:     mode == ReadOnly,
		Timeout:      time.Nanosecond, // 0 would wait for the lock for ever
		FreelistType: bolt.FreelistMapType,
		PageSize:     pageSize,
		NoStatistics: true,
		OpenFile: func(name string, flag int, perm os.FileMode) (_ *os.File, err error) {
			f.osFile, err = os.OpenFile(name, flag, perm)
			return f.osFile, err
		},
	}
	if mode == FirstFit {
		options.FreelistType = bolt.FreelistArrayType
	}
	// Remapping waits for readers, so map plenty. Windows would size the file to it.
	if runtime.GOOS != "windows" && strconv.IntSize == 64 {
		options.InitialMmapSize = 1 << 30
	}
	err := f.recoverAsDamage(func() (err error) {
		f.db, err = bolt.Open(f.path, 0o600, options)
		return err
	})
	var errno syscall.Errno
	switch {
	case err == nil:
		return nil
	case errors.As(err, &errno): // the system's refusal, such as to map the file, is no damage
		return fmt.Errorf("open %s: %w", f.path, errno)
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%w: %s is locked", errs.ErrInUse, f.path)
	case errors.Is(err, errs.ErrDamaged): // bbolt panicked, and kept the file locked
		return errors.Join(err, filelock.Release(f.osFile))
	}
	return f.damaged("%v", err)
}

func (f *File) readCheckpoint(tx *bolt.Tx) error {
	f.pageBytes = tx.Size()
	f.lastTxID.Store(int64(tx.ID()))
	state, err := f.readBucket(tx, stateBucket)
	if err != nil {
		return err
	}
	if stored, err := state.Get(formatKey); err != nil || !decodeFixed(stored, &f.format) {
		return f.damaged("it has no intact format version")
	}
	if f.format > record.Format2 {
		return errs.NewerFormat(f.path, f.format, record.Format2)
	}
	if stored, err := state.Get(checkpointKey); err != nil || !decodeFixed(stored, &f.checkpoint) {
		return f.damaged("it has no intact checkpoint")
	}
	return nil
}

// ID returns the identity of the database.
func (f *File) ID() record.ID {
	return f.checkpoint.ID
}

// Format returns the version that the file is known to state. Like State, it must not overlap with a commit.
func (f *File) Format() uint32 {
	return f.format
}

// State returns where the log stood at the checkpoint.
func (f *File) State() record.State {
	return f.checkpoint.State
}

// Close waits for the reads under way.
func (f *File) Close() error {
	if f.writeLockLeaked.Load() { // bbolt's Close would wait for ever. The memory mapping is leaked.
		return filelock.Release(f.osFile)
	}
	if f.db.IsReadOnly() {
		// bbolt releases a reader's lock only by closing the file, and a child between
		// fork and exec would keep it. If Unlock fails, closing still releases it later.
		_ = filelock.Unlock(f.osFile)
	}
	return f.db.Close()
}

func (f *File) damaged(format string, args ...any) error {
	return errs.Damaged(f.path, format, args...)
}
