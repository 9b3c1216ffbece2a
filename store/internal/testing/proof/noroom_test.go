package proof_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// fullDisk refuses the writes from the nth to the last, even those that only overwrite,
// as a file system that copies on write does. Growing the reserve counts as a write.
type fullDisk struct {
	seen, nth, last atomic.Int64
}

func (d *fullDisk) attach(h *harness) {
	refuse := func() error {
		if n := d.seen.Add(1); n >= d.nth.Load() && n <= d.last.Load() {
			return syscall.ENOSPC
		}
		return nil
	}
	h.intercept = func(op operation) error {
		if op.isSync() || op.truncates {
			return nil
		}
		return refuse()
	}
	h.options.Allocate = func(file *os.File, e volume.Extent) error {
		if err := refuse(); err != nil {
			return err
		}
		return volume.Allocate(file, e)
	}
}

// runOutOfRoom fills the disk at the nth write, for so many writes. It reports whether there was an nth.
func runOutOfRoom(t *testing.T, nth, writes int64, restart bool) (reached bool) {
	t.Helper()
	h, want, ctx := newHarness(t.TempDir()), newExpected(), t.Context()
	require.NoError(t, h.mustOpen(t).Close())
	var d fullDisk
	d.attach(h)
	d.nth.Store(nth)
	d.last.Store(nth + writes - 1)
	h.options.SegmentBytes = tinySegment

	db := h.mustOpen(t)
	work := func(steps int) {
		for range steps {
			if err := db.runSteps(ctx, 1, want); err != nil {
				requireFull(t, err)
				break
			}
		}
		require.Equal(t, max(want.head, 1), db.head(), "write %d: a write that was refused has happened", nth)
		require.NoError(t, want.verify(ctx, db), "write %d: reads must go on", nth)
		require.NoError(t, storetest.Inside(db.DB).Tasks().CheckWritable(ctx), "write %d: a full disk is no failure", nth)
	}
	work(tier.Pick(3, 14, 40))
	reached = d.seen.Load() >= nth
	work(1)

	killed := newHarness(t.TempDir()).install(t, h.readFiles(t))
	require.NoError(t, killed.with(func(db database) error {
		require.Equal(t, max(want.head, 1), db.head(), "write %d: a write that was refused has happened after a kill", nth)
		return want.clone().verify(ctx, db)
	}))
	if restart {
		require.NoError(t, db.Close())
		db = h.mustOpen(t)
		work(1)
	}

	d.last.Store(0)
	require.NoError(t, db.runSteps(ctx, 2, want), "write %d: writes must resume", nth)
	assert.False(t, storetest.Inside(db.DB).Space().Full)
	require.NoError(t, errors.Join(db.Close(), want.reopenAndVerify(ctx, h.readOnly())))
	return reached
}

func TestRunningOutOfRoomAtEachWrite(t *testing.T) {
	t.Parallel()
	const forGood = 1 << 40
	nth := int64(1)
	for ; runOutOfRoom(t, nth, forGood, nth%2 == 0); nth++ {
		if tier.Soak() {
			runOutOfRoom(t, nth, forGood, nth%2 != 0)
			runOutOfRoom(t, nth, 1, false)
			runOutOfRoom(t, nth, 2, false)
		}
	}
	t.Logf("the disk filled at each of %d writes in turn", nth-1)
	assert.Greater(t, nth, tier.Pick[int64](10, 40, 100))
}

func objectMixes() []objectMix {
	some := []objectMix{fixedSize(100_000, 1), anySize}
	return tier.Pick(some[:1], some, append(some, fixedSize(1000, 200), fixedSize(200, 500), fixedSize(8200, 20), fixedSize(17_000, 10), fixedSize(500_000, 1)))
}

func TestTheFilesStayWithinTheirLimit(t *testing.T) {
	t.Parallel()
	const limit = 16 << 20
	for _, mix := range objectMixes() {
		t.Run(mix.name, func(t *testing.T) {
			v := newInventory(t, t.TempDir(), mix, store.WithFileSizeLimit(limit))
			first, least := v.fillAndRecover(tier.Pick(1, 2, 24))
			t.Logf("live data took %d%% of the limit at first, and later at least %d%%; the files at most %.1f%%",
				100*first/limit, 100*least/limit, 100*float64(v.peak)/limit)
			assert.LessOrEqual(t, v.peak, int64(limit))
			assert.Greater(t, least, int64(limit/4))
		})
	}
}

func TestTheFilesAreInProportionToTheSizeLimit(t *testing.T) {
	t.Parallel()
	const limit = 16 << 20
	v := newInventory(t, t.TempDir(), fixedSize(100_000, 1), store.WithSizeLimit(limit))
	v.fillAndRecover(tier.Pick(1, 2, 24))
	t.Logf("the files took at most %d%% of the limit", 100*v.peak/limit)
	assert.Less(t, v.peak, int64(limit*7/4))
}

func TestFilesThatAreOverTheirLimitOpenAndRecover(t *testing.T) {
	t.Parallel()
	const limit = 4 << 20
	v := newInventory(t, t.TempDir(), fixedSize(100_000, 1))
	for range 80 {
		require.True(t, v.create())
	}
	v.options = append(v.options, store.WithFileSizeLimit(limit))
	v.restart()
	before := lengthOfFiles(t, v.dir)
	v.fill()
	assert.LessOrEqual(t, lengthOfFiles(t, v.dir), before)

	v.delete(0.9)
	v.compact()
	require.NoError(t, v.db.Shrink(t.Context()))
	assert.True(t, v.create())
	v.fill()
	assert.LessOrEqual(t, lengthOfFiles(t, v.dir), int64(limit))
}

// finalizeAtTheLimit deletes objects as an apiserver and their controllers do: by updates first.
func (v *inventory) finalizeAtTheLimit(keepFull func()) {
	v.fill()
	for _, names := range v.some(0.3) {
		modify := func(change func(*corev1.ConfigMap)) error {
			keepFull()
			_, err := v.maps.Modify(v.t.Context(), "generated", names[0], func(m *corev1.ConfigMap) error { change(m); return nil })
			return err
		}
		require.NoError(v.t, modify(func(m *corev1.ConfigMap) {
			m.DeletionTimestamp, m.Finalizers = new(metav1.Now()), []string{"example.com/a", "example.com/b"}
		}))
		requireFull(v.t, modify(func(m *corev1.ConfigMap) { m.Data["more"] = contentOf("more", 2<<20) }))
		require.NoError(v.t, modify(func(m *corev1.ConfigMap) { m.Finalizers = m.Finalizers[1:] }))
	}
	v.delete(0.5)
	v.compact()
	require.True(v.t, v.create())
}

func TestAnObjectWithFinalizersCanLeaveAFullDatabase(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]store.Option{"files": store.WithFileSizeLimit(4 << 20), "size": store.WithSizeLimit(2 << 20)} {
		t.Run(name, func(t *testing.T) {
			newInventory(t, t.TempDir(), fixedSize(60_000, 1), limit).finalizeAtTheLimit(func() {})
		})
	}
}

func TestAReserveThatCannotBeOpenedIsNoFullDisk(t *testing.T) {
	t.Parallel()
	v := newInventory(t, t.TempDir(), fixedSize(100_000, 1))
	require.NoError(t, v.db.Close())
	reserve := filepath.Join(v.dir, reserveName)
	require.NoError(t, errors.Join(os.RemoveAll(reserve), os.MkdirAll(filepath.Join(reserve, "in-the-way"), 0o700)))
	v.open()
	assert.True(t, v.create())
	assert.Zero(t, v.update(1))
	assert.NotZero(t, v.db.Stats().HistoryBytes, "history must not give way")
}

// churnAtTheLimit has writers create until they are refused, and then delete one of their objects.
// So groups mix writes that fit with writes that do not, beside a shrink.
func (v *inventory) churnAtTheLimit() {
	const writers = 8
	v.fill()
	v.delete(0.3)
	var mu sync.Mutex // guards v
	churn := func(ctx context.Context, writer int) error {
		var mine []string
		for n, refusals := 0, 0; refusals < tier.Pick(3, 10, 200); n++ {
			name := fmt.Sprintf("writer-%d-%d", writer, n)
			mu.Lock()
			size := v.size()
			mu.Unlock()
			created, err := v.maps.Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: "generated", Name: name},
				Data:       map[string]string{"text": contentOf(name, size)},
			})
			if err == nil {
				mine = append(mine, name)
				mu.Lock()
				v.stored[name] = storedObject{created.ResourceVersion, size}
				mu.Unlock()
				continue
			}
			if !errors.Is(err, store.ErrFull) {
				return err
			}
			refusals++
			if len(mine) == 0 {
				continue
			}
			if _, err := v.maps.Delete(ctx, "generated", mine[0], nil); err != nil {
				return fmt.Errorf("a deletion was refused: %w", err)
			}
			mu.Lock()
			delete(v.stored, mine[0])
			mu.Unlock()
			mine = mine[1:]
		}
		return nil
	}
	group, ctx := errgroup.WithContext(v.t.Context())
	for writer := range writers {
		group.Go(func() error { return churn(ctx, writer) })
	}
	group.Go(func() error { return v.db.Shrink(ctx) })
	require.NoError(v.t, group.Wait())
	v.verify()
	v.restart()
	v.delete(1)
	require.True(v.t, v.create())
}

func TestManyWritersAtTheLimitOfTheFiles(t *testing.T) {
	t.Parallel()
	newInventory(t, t.TempDir(), anySize, store.WithFileSizeLimit(8<<20)).churnAtTheLimit()
}

// messages is a log handler that passes on each message.
type messages struct {
	slog.Handler
	lines chan string
}

func (messages) Enabled(context.Context, slog.Level) bool { return true }

func (m messages) Handle(_ context.Context, r slog.Record) error {
	m.lines <- r.Message
	return nil
}

func TestAFullDiskAndItsEndAreLogged(t *testing.T) {
	t.Parallel()
	logged := messages{slog.DiscardHandler, make(chan string, 100)}
	v := newInventory(t, t.TempDir(), fixedSize(100_000, 1), store.WithFileSizeLimit(4<<20), store.WithLogger(slog.New(logged)))
	v.fill()
	assert.Contains(t, <-logged.lines, "the disk is full")
	v.delete(1)
	v.compact()
	assert.Contains(t, <-logged.lines, "the disk has room again")
}
