package proof_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// volumeVariable names a directory on a file system of 24 to 512 MiB, which these tests may fill.
const volumeVariable = "LOGBOOK_SMALL_VOLUME"

// onSmallVolumes runs test on each kind of file system of 24 MiB that can be mounted here, or else on the one given.
func onSmallVolumes(t *testing.T, test func(t *testing.T, root string)) {
	t.Helper()
	if given := os.Getenv(volumeVariable); given != "" {
		require.LessOrEqual(t, usageOf(t, given).Total, int64(512<<20), "%s is too large to fill", volumeVariable)
		root, err := os.MkdirTemp(given, "proof") //nolint:usetesting // it must be on that volume
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, os.RemoveAll(root)) })
		test(t, root)
		return
	}
	kinds := []string{"tmpfs", "ext4"} // syncs through a loop device are slow
	for _, kind := range tier.Pick(kinds[:1], kinds[:1], kinds) {
		t.Run(kind, func(t *testing.T) { test(t, mount(t, kind, 24<<20)) })
	}
}

func mount(t testing.TB, kind string, size int64) (root string) {
	t.Helper()
	root = t.TempDir()
	commands := [][]string{{"mount", "-t", "tmpfs", "-o", fmt.Sprint("size=", size), "tmpfs", root}}
	if kind == "ext4" {
		image := filepath.Join(t.TempDir(), "image")
		commands = [][]string{{"mkfs.ext4", "-q", "-m0", "-b4096", "-N256", image, fmt.Sprint(size>>10, "k")}, {"mount", "-o", "loop", image, root}}
	}
	for _, command := range commands {
		output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
		if err != nil {
			t.Skipf("%s cannot be mounted here, so set %s: %v: %s", kind, volumeVariable, err, output)
		}
	}
	// Lazily, as a child of another test may have one of the files open, between its fork and its exec.
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(root, syscall.MNT_DETACH)) })
	return root
}

func usageOf(t testing.TB, root string) volume.Usage {
	t.Helper()
	usage, err := volume.Stat(root)
	require.NoError(t, err)
	return usage
}

// takeAllSpace fills the volume as another program would, and returns a call that gives it all back.
func takeAllSpace(t *testing.T, root string) (giveBack func()) {
	t.Helper()
	path := filepath.Join(root, "filler")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	for _, size := range []int{1 << 20, 4096, 4096} {
		for block := []byte(strings.Repeat("x", size)); err == nil; {
			_, err = file.Write(block)
		}
		require.ErrorIs(t, err, syscall.ENOSPC)
		err = file.Sync() // after which ext4 has a little more
	}
	require.NoError(t, errors.Join(err, file.Close()))
	return func() { require.NoError(t, os.Remove(path)) }
}

func TestASmallVolumeFillsAndRecovers(t *testing.T) {
	for _, mix := range objectMixes() {
		t.Run(mix.name, func(t *testing.T) {
			onSmallVolumes(t, func(t *testing.T, root string) {
				free := usageOf(t, root).Free
				first, least := newInventory(t, filepath.Join(root, "data"), mix).fillAndRecover(tier.Pick(1, 2, 24))
				t.Logf("live data took %d%% of the space at first, and later at least %d%%", 100*first/free, 100*least/free)
				assert.Greater(t, least, free/3)
			})
		})
	}
}

func TestASmallExt4FillsAndRecovers(t *testing.T) {
	tier.SkipIfShort(t)
	t.Parallel()
	newInventory(t, filepath.Join(mount(t, "ext4", 12<<20), "data"), fixedSize(100_000, 1)).fillAndRecover(1)
}

func TestManyWritersOnAFullVolume(t *testing.T) {
	onSmallVolumes(t, func(t *testing.T, root string) {
		newInventory(t, filepath.Join(root, "data"), anySize).churnAtTheLimit()
	})
}

func TestWritesResumeWhenTheVolumeGrows(t *testing.T) {
	root := mount(t, "tmpfs", 8<<20)
	v := newInventory(t, filepath.Join(root, "data"), fixedSize(100_000, 1))
	before := v.fill()
	require.NoError(t, syscall.Mount("", root, "", syscall.MS_REMOUNT, "size=16m"))
	assert.False(t, v.isFull())
	assert.Greater(t, v.fill(), 2*before)
}

func TestAVolumeThatAnotherProgramFills(t *testing.T) {
	onSmallVolumes(t, func(t *testing.T, root string) {
		v := newInventory(t, filepath.Join(root, "data"), fixedSize(100_000, 1))
		for range 80 {
			require.True(t, v.create())
		}
		giveBack := takeAllSpace(t, root)
		v.fill()
		require.NoError(t, v.db.Close())
		takeAllSpace(t, root)
		v.open()
		for range 3 {
			v.delete(0.2)
			takeAllSpace(t, root)
			v.compact()
			takeAllSpace(t, root)
		}
		assert.True(t, v.create(), "what the deletions have freed must be of use")

		v.fill()
		require.True(t, v.isFull())
		giveBack()
		assert.False(t, v.isFull())
		assert.True(t, v.create())
		v.restart()
	})
}

// fillWithSmallObjects leaves so many on a full volume that their tombstones alone would not fit.
func fillWithSmallObjects(t *testing.T, root string, v *inventory, resource store.Resource[*corev1.Secret]) (_ *store.Collection[*corev1.Secret], names []string) {
	t.Helper()
	secrets, err := store.NewCollection(v.db, resource)
	require.NoError(t, err)
	for i := range 4000 {
		names = append(names, fmt.Sprintf("%0250d", i))
	}
	for batch := range slices.Chunk(names, 100) {
		require.NoError(t, v.db.Transact(t.Context(), func(tx *store.Tx) (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				_, err = secrets.In(tx).Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "generated", Name: batch[i]}})
			}
			return err
		}))
	}
	v.fill()
	takeAllSpace(t, root)
	return secrets, names
}

func TestAHugeDeletionLeavesRoomToCompact(t *testing.T) {
	onSmallVolumes(t, func(t *testing.T, root string) {
		v := newInventory(t, filepath.Join(root, "data"), fixedSize(1000, 20))
		secrets, names := fillWithSmallObjects(t, root, v, store.Resource[*corev1.Secret]{APIVersion: "v1", Name: "secrets"})
		remove := func(names []string) error {
			return v.db.Transact(t.Context(), func(tx *store.Tx) (err error) {
				for i := 0; i < len(names) && err == nil; i++ {
					_, err = secrets.In(tx).Delete("generated", names[i], nil)
				}
				return err
			})
		}

		err := remove(names)
		requireFull(t, err)
		require.ErrorContains(t, err, "delete fewer at once")
		for batch := range slices.Chunk(names, 30) {
			require.NoError(t, remove(batch))
		}
		v.compact()
		assert.True(t, v.create())
	})
}

func TestManyObjectsExpireAtOnceOnAFullVolume(t *testing.T) {
	onSmallVolumes(t, func(t *testing.T, root string) {
		clock := testingclock.NewFakeClock(time.Now())
		v := newInventory(t, filepath.Join(root, "data"), fixedSize(1000, 20), store.WithClock(clock))
		fillWithSmallObjects(t, root, v, store.Resource[*corev1.Secret]{APIVersion: "v1", Name: "secrets", TTL: time.Minute})

		require.Eventually(t, func() bool {
			clock.Step(time.Second)
			return v.db.Stats().Objects == int64(len(v.stored))
		}, time.Minute, time.Millisecond)
		v.compact()
		assert.True(t, v.create())
	})
}

func TestAnObjectWithFinalizersCanLeaveAFullVolume(t *testing.T) {
	onSmallVolumes(t, func(t *testing.T, root string) {
		newInventory(t, filepath.Join(root, "data"), fixedSize(60_000, 1)).finalizeAtTheLimit(func() { takeAllSpace(t, root) })
	})
}

func TestTheReserveIsTakenBackWithNoWrite(t *testing.T) {
	onSmallVolumes(t, func(t *testing.T, root string) {
		v := newInventory(t, filepath.Join(root, "data"), fixedSize(100_000, 1))
		require.True(t, v.create())
		v.restart()
		reserved := func() int64 { return storetest.Inside(v.db).Space().ReservedBytes }
		whole := reserved()
		require.NoError(t, errors.Join(v.db.Close(), os.Remove(filepath.Join(v.dir, reserveName))))
		giveBack := takeAllSpace(t, root)
		v.open()
		require.Less(t, reserved(), whole)
		giveBack()
		assert.Eventually(t, func() bool { return reserved() >= whole }, time.Minute, 10*time.Millisecond)
	})
}

// That is how the first release leaves a full volume: no reserve, and a long journal whose end is not checkpointed.
func TestAFullVolumeWithNoReserveOpensAndRecovers(t *testing.T) {
	onSmallVolumes(t, func(t *testing.T, root string) {
		source := newInventory(t, t.TempDir(), fixedSize(100_000, 1))
		for i := range 75 {
			require.True(t, source.create())
			if i == 60 {
				source.delete(0.1)
				source.compact() // which makes a checkpoint
			}
		}
		v := *source
		v.dir = filepath.Join(root, "data")
		require.NoError(t, os.Mkdir(v.dir, 0o700))
		newHarness(v.dir).install(t, newHarness(source.dir).readFiles(t))
		require.NoError(t, os.WriteFile(filepath.Join(v.dir, "lock"), nil, 0o600))
		takeAllSpace(t, root)

		v.open()
		v.delete(0.5)
		assert.True(t, v.create())
		v.restart()
	})
}

func TestAShrinkOnAFullVolume(t *testing.T) {
	for name, shrink := range map[string]func(*inventory) error{
		"in use": func(v *inventory) error { return v.db.Shrink(t.Context()) },
		"closed": func(v *inventory) error {
			defer v.open()
			return errors.Join(v.db.Close(), store.Shrink(t.Context(), v.dir))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSmallVolumes(t, func(t *testing.T, root string) {
				v := newInventory(t, filepath.Join(root, "data"), fixedSize(100_000, 1))
				v.fill()
				for _, share := range []float64{0.2, 0.8} { // too little for a copy of the rest, and then enough
					before, freeBefore := v.db.Stats(), usageOf(t, root).Free
					v.delete(share)
					v.compact()
					punched := max(usageOf(t, root).Free-freeBefore, 0) // by a compaction that was short of room itself
					takeAllSpace(t, root)
					require.NoError(t, shrink(v))
					v.verify()

					freed := before.LiveBytes - v.db.Stats().LiveBytes
					assert.Greater(t, punched+usageOf(t, root).Free, freed*3/4)
					assert.Greater(t, before.DiskBytes-v.db.Stats().DiskBytes, freed*3/4)
					assert.Equal(t, share > 0.5, lengthOfFiles(t, v.dir) < before.DiskBytes/2)
					v.requireNoTraceOfTheDeleted()
				}
				assert.True(t, v.create())
			})
		})
	}
}
