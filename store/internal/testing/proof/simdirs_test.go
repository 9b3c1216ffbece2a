package proof_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
)

// simulatedDirs does a database's directory operations under one root, and keeps
// track of which are durable. Before each, it notes what a power loss could leave:
// the synced entries, with any subset of the unsynced changes.
//
// It assumes no more than POSIX promises. Syncing a file does not make its name
// durable, and a rename is atomic only within one directory.
type simulatedDirs struct {
	t        *testing.T
	root     string
	inodes   map[string]*inode // by present path
	created  int
	unsynced []dirChange
	crashes  []crashState // noted so far

	fault dirFault
	calls int
}

// inode is a file or a directory, as the disk has it.
type inode struct {
	number  int
	entries map[string]*inode // nil for a file
	mode    fs.FileMode
	content []byte
	version int  // of content
	dirty   bool // the real file has unsynced writes, which content lacks
}

// dirChange atomically sets entries of a directory. Nil removes one.
type dirChange struct {
	dir     *inode
	entries map[string]*inode
}

// dirFault fails the Nth call, if that is not 0. After a kill all later calls fail too, so nothing is cleaned up.
type dirFault struct {
	Nth  int
	Kill bool
}

// crashState is what the next boot finds under the root, by relative path.
type crashState map[string]inode

// newSimulatedDirs takes what root holds as durable.
func newSimulatedDirs(t *testing.T, root string) *simulatedDirs {
	t.Helper()
	s := &simulatedDirs{t: t, root: root, inodes: map[string]*inode{}}
	s.walk(func(path string, info fs.FileInfo) {
		n := s.newInode(path, info.Mode())
		if path != root {
			s.inodes[filepath.Dir(path)].entries[info.Name()] = n
		}
	})
	return s
}

// walk visits the real files, except the lock and the reserve, which hold nothing and are made again if they are lost.
func (s *simulatedDirs) walk(visit func(string, fs.FileInfo)) {
	require.NoError(s.t, filepath.Walk(s.root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() != "lock" && info.Name() != reserveName {
			visit(path, info)
		}
		return err
	}))
}

func (s *simulatedDirs) newInode(path string, mode fs.FileMode) *inode {
	s.created++
	n := &inode{number: s.created, mode: mode.Perm()}
	if mode.IsDir() {
		n.entries = map[string]*inode{}
	}
	s.inodes[path] = n
	return n
}

func (s *simulatedDirs) attach(options *disk.Options) {
	options.FileSystem, options.OpenFile = s, s.openFile
}

// beforeCall notes the crash states, and returns the fault if it is due.
func (s *simulatedDirs) beforeCall() error {
	s.crashes = append(s.crashes, s.losePower()...)
	s.calls++
	if s.calls == s.fault.Nth || s.fault.Kill && s.calls > s.fault.Nth {
		return syscall.EIO
	}
	return nil
}

func (s *simulatedDirs) setEntry(path string, n *inode) {
	s.unsynced = append(s.unsynced, dirChange{s.inodes[filepath.Dir(path)], map[string]*inode{filepath.Base(path): n}})
}

func (s *simulatedDirs) openFile(path string, flag int) (journal.File, error) {
	if flag&os.O_CREATE != 0 {
		if err := s.beforeCall(); err != nil {
			return nil, err
		}
	}
	file, err := interceptor(func(op operation) error {
		s.readContents()
		s.inodes[path].dirty = !op.isSync()
		return nil
	}).openJournalFile(path, flag)
	if err == nil && s.inodes[path] == nil {
		s.setEntry(path, s.newInode(path, 0o600))
	}
	return file, err
}

func (s *simulatedDirs) Mkdir(path string) error {
	if err := s.beforeCall(); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	s.setEntry(path, s.newInode(path, fs.ModeDir|0o700))
	return nil
}

func (s *simulatedDirs) Rename(from, to string) error {
	if err := s.beforeCall(); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	s.setEntry(to, s.inodes[from])
	if filepath.Dir(from) == filepath.Dir(to) {
		s.unsynced[len(s.unsynced)-1].entries[filepath.Base(from)] = nil
	} else {
		s.setEntry(from, nil)
	}
	s.inodes[to] = s.inodes[from]
	delete(s.inodes, from)
	return nil
}

func (s *simulatedDirs) Remove(path string) error {
	if err := s.beforeCall(); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	s.setEntry(path, nil)
	delete(s.inodes, path)
	return nil
}

func (s *simulatedDirs) RemoveAll(path string) error {
	for _, inside := range slices.Backward(slices.Sorted(maps.Keys(s.inodes))) {
		if inside != path && filepath.Dir(inside) != path {
			continue
		}
		if err := s.Remove(inside); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulatedDirs) Sync(path string) error {
	n := s.inodes[path]
	if n == nil { // above the root
		return nil
	}
	if err := s.beforeCall(); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	n.mode = info.Mode().Perm()
	for _, change := range s.unsynced {
		if change.dir == n {
			maps.Copy(n.entries, change.entries)
		}
	}
	s.unsynced = slices.DeleteFunc(s.unsynced, func(change dirChange) bool { return change.dir == n })
	return nil
}

// readContents takes the real content of each file as durable, unless it has
// unsynced writes. bbolt has none between its commits.
func (s *simulatedDirs) readContents() {
	s.walk(func(path string, info fs.FileInfo) {
		n := s.inodes[path]
		require.NotNil(s.t, n, "%s was made without disk.Options, so its loss is not simulated", path)
		if info.IsDir() || n.dirty {
			return
		}
		content, err := os.ReadFile(path)
		require.NoError(s.t, err)
		if !bytes.Equal(content, n.content) {
			n.content, n.version = content, n.version+1
		}
	})
}

// losePower returns every state that a power loss at this moment could leave.
func (s *simulatedDirs) losePower() (states []crashState) {
	s.readContents()
	for kept := range 1 << len(s.unsynced) {
		state := crashState{}
		s.collect(state, s.inodes[s.root], "", kept)
		states = append(states, state)
	}
	return states
}

// collect adds a directory to state, with the unsynced changes whose bits are set in kept.
func (s *simulatedDirs) collect(state crashState, dir *inode, path string, kept int) {
	entries := maps.Clone(dir.entries)
	for i, change := range s.unsynced {
		if change.dir == dir && kept&(1<<i) != 0 {
			maps.Copy(entries, change.entries)
		}
	}
	for name, n := range entries {
		if n == nil {
			continue
		}
		state[filepath.Join(path, name)] = *n
		if n.entries != nil {
			s.collect(state, n, filepath.Join(path, name), kept)
		}
	}
}

// String is the same for states that differ only in random IDs and salts.
func (c crashState) String() string {
	var files []string
	for _, path := range slices.Sorted(maps.Keys(c)) {
		files = append(files, fmt.Sprintf("%s (inode %d, version %d, %v)", path, c[path].number, c[path].version, c[path].mode))
	}
	return "[" + strings.Join(files, ", ") + "]"
}

// install replaces root with the state.
func (c crashState) install(t *testing.T, root string) {
	t.Helper()
	require.NoError(t, os.RemoveAll(root))
	require.NoError(t, os.Mkdir(root, 0o700))
	for _, path := range slices.Sorted(maps.Keys(c)) {
		if c[path].entries != nil {
			require.NoError(t, os.Mkdir(filepath.Join(root, path), 0o700))
		} else {
			require.NoError(t, os.WriteFile(filepath.Join(root, path), c[path].content, 0o600))
		}
	}
}
