package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/logbook/logbook/store"
)

// asUser calls do on a thread that meets files as a user with no privileges does. The thread ends with the call.
func asUser(user, memberOf int, do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := errors.Join(unix.Setgroups([]int{memberOf}), unix.Setfsgid(user), unix.Setfsuid(user))
		if err == nil {
			err = do()
		}
		done <- err
	}()
	return <-done
}

func TestAMemberOfTheGroupCanShrink(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can act as two users")
	}
	const owner, member, group = 1234, 1235, 2000
	f := onDisk(t)
	require.NoError(t, f.db.Close())
	entries, err := os.ReadDir(f.dir)
	require.NoError(t, err)
	for _, entry := range entries {
		path := filepath.Join(f.dir, entry.Name())
		require.NoError(t, errors.Join(os.Chown(path, owner, group), os.Chmod(path, 0o660)))
	}
	require.NoError(t, errors.Join(os.Chown(f.dir, owner, group), os.Chmod(f.dir, 0o770), os.Chmod(filepath.Dir(f.dir), 0o711)))

	shrink := func() error { return store.Shrink(t.Context(), f.dir) }
	require.ErrorIs(t, asUser(member, group+1, shrink), os.ErrPermission, "a stranger must be kept out")
	require.NoError(t, asUser(member, group, shrink))
	info, err := os.Stat(filepath.Join(f.dir, "logbook.db"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o660, info.Mode().Perm())
	assert.EqualValues(t, group, info.Sys().(*syscall.Stat_t).Gid)
	assert.NoError(t, asUser(owner, group, shrink), "the first owner must still reach it")
}
