package proof_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"reflect"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
)

// operation is a write of a data file, a truncation at its offset or, if neither, a sync.
type operation struct {
	file      string
	offset    int64
	data      []byte // valid only during the call
	truncates bool
}

func (op operation) isSync() bool {
	return op.data == nil && !op.truncates
}

// landing returns what reaches the file of a write that fails with err: half of it. But a meta
// page of bbolt is refused room as a whole, as half of it would be a commit that has taken effect.
func (op operation) landing(err error) []byte {
	if op.file == boltName && op.offset < 2*pageSize && errors.Is(err, syscall.ENOSPC) {
		return op.data[:0]
	}
	return op.data[:len(op.data)/2]
}

// interceptor is called before each operation, and can fail it.
type interceptor func(operation) error

type writeAtFunc = func([]byte, int64) (int, error)

func (intercept interceptor) write(path string, writeAt writeAtFunc, data []byte, offset int64) (int, error) {
	op := operation{file: filepath.Base(path), offset: offset, data: data}
	if err := intercept(op); err != nil {
		n, _ := writeAt(op.landing(err), offset)
		return n, &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return writeAt(data, offset)
}

func (intercept interceptor) openJournalFile(path string, flag int) (journal.File, error) {
	file, err := journal.OpenFile(path, flag)
	return interceptedFile{file, intercept}, err
}

type interceptedFile struct {
	journal.File
	intercept interceptor
}

func (f interceptedFile) WriteAt(data []byte, offset int64) (int, error) {
	return f.intercept.write(f.Name(), f.File.WriteAt, data, offset)
}

func (f interceptedFile) Truncate(size int64) error {
	if err := f.intercept(operation{file: filepath.Base(f.Name()), offset: size, truncates: true}); err != nil {
		return &fs.PathError{Op: "truncate", Path: f.Name(), Err: err}
	}
	return f.File.Truncate(size)
}

func (f interceptedFile) Sync() error {
	if err := f.intercept(operation{file: filepath.Base(f.Name())}); err != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	return f.File.Sync()
}

// attachToBolt takes the hook that bbolt keeps for its own tests. There is
// none for syncs, but a commit has one on each side of the write of its meta
// page, and treats their failure as it does the failure of that write.
func (intercept interceptor) attachToBolt(log *disk.Log) {
	db := *unexported[*bolt.DB](reflect.ValueOf(log), "bolt", "db")
	hook := unexported[writeAtFunc](reflect.ValueOf(db), "ops", "writeAt")
	writeAt := *hook
	*hook = func(data []byte, offset int64) (int, error) {
		if offset >= 2*pageSize || db.NoSync {
			return intercept.write(db.Path(), writeAt, data, offset)
		}
		if err := intercept(operation{file: boltName}); err != nil {
			return 0, err
		}
		n, err := intercept.write(db.Path(), writeAt, data, offset)
		if err != nil {
			return n, err
		}
		return n, intercept(operation{file: boltName})
	}
}

// unexported returns the address of a field, and panics unless it is a T.
func unexported[T any](v reflect.Value, path ...string) *T {
	for _, name := range path {
		v = reflect.Indirect(v).FieldByName(name)
	}
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface().(*T)
}

// hookedFileSystem calls a function before and after each rename, and before each sync.
type hookedFileSystem struct {
	disk.FileSystem
	hook func() error
}

func (f hookedFileSystem) Rename(from, to string) error {
	return errors.Join(f.hook(), f.FileSystem.Rename(from, to), f.hook())
}

func (f hookedFileSystem) Sync(path string) error {
	return errors.Join(f.hook(), f.FileSystem.Sync(path))
}
