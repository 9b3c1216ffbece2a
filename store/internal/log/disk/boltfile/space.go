package boltfile

import (
	"errors"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// No call in this file may overlap a commit.

// Usage is the space of a file, in bytes.
type Usage struct {
	// Pages is the size of all pages, in use or free. The file may be longer.
	Pages int64
	// Holes is how much of that takes no space on the volume.
	Holes int64
	// Overhead is the most that a small commit writes besides the leaves of its records.
	Overhead int64
}

// Usage measures the file.
func (f *File) Usage() (Usage, error) {
	info, err := f.osFile.Stat()
	if err != nil {
		return Usage{}, err
	}
	const (
		treePages      = 10 // a path of branches with their neighbors, and the top-level tree
		freelistShare  = pageSize / 8
		maxMetaRewrite = 1024 * pageSize // a page for each write of a full commit group
	)
	return Usage{
		Pages:    f.pageBytes,
		Holes:    max(f.pageBytes-volume.Allocated(info), 0),
		Overhead: treePages*pageSize + wholePages(f.pageBytes/freelistShare+min(3*f.metaBytes, maxMetaRewrite)),
	}, nil
}

// Largest returns the sizes of the largest values that [File.Load] found.
func (f *File) Largest() Largest {
	return f.largest
}

// Inherit stands in for [File.Load] of a file that is a copy of from.
func (f *File) Inherit(from *File) {
	f.metaBytes, f.largest = from.metaBytes, from.largest
}

// FreeSpace is the number of runs of consecutive free pages, by their size in bytes.
type FreeSpace map[int64]int64

// For returns how much of the space can take leaves of the given size.
func (s FreeSpace) For(leafBytes int64) (bytes int64) {
	for size, runs := range s {
		bytes += runs * (size - size%leafBytes)
	}
	return bytes
}

// Total returns the size of all free pages.
func (s FreeSpace) Total() int64 {
	return s.For(pageSize)
}

// FreeSpace reads the freelist.
func (f *File) FreeSpace() (FreeSpace, error) {
	runs, err := f.freeRuns()
	space := FreeSpace{}
	for _, run := range runs {
		space[run.Pages*pageSize]++
	}
	return space, err
}

func (f *File) freeRuns() (runs []boltcheck.Run, err error) {
	err = f.view(func(tx *bolt.Tx) error {
		if err := f.checkIsLastCommit(tx); err != nil {
			return err
		}
		runs, err = mapping(tx).FreeRuns()
		return asDamage(f.path, err)
	})
	return runs, err
}

// checkIsLastCommit refuses a commit that failed in its last write and shows all the same.
// It is not durable, so the pages that it has freed are still needed.
func (f *File) checkIsLastCommit(tx *bolt.Tx) error {
	if int64(tx.ID()) != f.lastTxID.Load() {
		return errTookEffect
	}
	return nil
}

// CutTail cuts the file after its last page. A commit that was rolled back may have written there.
func (f *File) CutTail() error {
	return f.view(func(tx *bolt.Tx) error {
		if err := f.checkIsLastCommit(tx); err != nil {
			return err
		}
		return f.osFile.Truncate(tx.Size())
	})
}

// PunchFreePages erases all that is not in use, and gives its space back to the volume.
// No read that began before the last commit may be under way. Where the file system
// cannot do that, the error is [errors.ErrUnsupported].
func (f *File) PunchFreePages() error {
	runs, err := f.freeRuns()
	for _, run := range runs {
		if err := volume.Punch(f.osFile, volume.Extent{Offset: run.First * pageSize, Length: run.Pages * pageSize}); err != nil {
			return err
		}
	}
	return errors.Join(err, f.CutTail())
}

// SetMaxSize makes a commit fail for lack of room if the file would have to grow past size. 0 means no limit.
func (f *File) SetMaxSize(size int64) {
	f.maxSize = size
}

// planGrowth tells bbolt how far to grow the file, if the commit needs more pages than it has.
func (f *File) planGrowth() {
	// Each growth costs a sync, and a small database should stay small.
	ahead := f.pageBytes / 8
	if f.db.FreelistType == bolt.FreelistArrayType { // FirstFit, which is for where space is short
		ahead = f.pageBytes / 32
	}
	extra := min(max(ahead, 64<<10), 16<<20)
	if f.maxSize > 0 {
		extra = min(extra, max(f.maxSize-f.pageBytes, 0)/8)
	}
	const maxInt = int64(^uint(0) >> 1)
	f.db.AllocSize, f.db.MaxSize = int(extra), int(min(f.maxSize, maxInt))
}
