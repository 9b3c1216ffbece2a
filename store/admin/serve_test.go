package admin

import (
	"context"
	"encoding/gob"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/addon/source"
)

func TestOnlyServeOpensASocket(t *testing.T) {
	dir := t.TempDir()
	db := must(store.Open(dir))
	_, err := Dial(t.Context(), dir)
	assert.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, Serve(db))
	client := must(Dial(t.Context(), dir))
	require.NoError(t, Serve(db))
	must(client.Stats(t.Context())) // the second call has not replaced the first's socket
	if runtime.GOOS != "windows" {
		assert.Equal(t, fs.ModeSocket|0o600, must(os.Stat(socketIn(dir))).Mode())
	}

	require.NoError(t, db.Close())
	assert.ErrorIs(t, Serve(db), store.ErrClosed)
	assert.NoFileExists(t, socketIn(dir))

	reader, memory := must(store.Open(dir, store.ReadOnly())), must(store.OpenMemory())
	defer reader.Close()
	defer memory.Close()
	for _, db := range []*store.DB{reader, memory, nil, {}} {
		assert.ErrorContains(t, Serve(db), "it needs a DB")
	}
	assert.NoFileExists(t, socketIn(dir))
	assert.ErrorContains(t, new(Client).Compact(t.Context(), "1"), "a Client from Dial")
}

func TestCloseEndsEveryRequest(t *testing.T) {
	before, limits := goleak.IgnoreCurrent(), defaultLimits()
	limits.requestTimeout, limits.patience = time.Hour, time.Hour
	f := start(t, t.TempDir(), limits)
	f.fill(t, 40, 100_000)
	defer must(dial(t.Context(), f.dir)).Close()
	stalled := must(f.client.remote.send(t.Context(), request{Method: methodBackup}))
	defer stalled.close()
	must(stalled.next())

	require.NoError(t, f.db.Close())
	goleak.VerifyNone(t, before)
	assert.NoFileExists(t, socketIn(f.dir))
	_, err := f.client.Stats(t.Context())
	assert.ErrorIs(t, err, store.ErrClosed)

	start(t, f.dir, limits)
	_, err = f.client.Stats(t.Context())
	assert.ErrorIs(t, err, store.ErrClosed)
	assert.ErrorContains(t, err, "restarted")
}

func TestALongPathAndAStaleSocket(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), strings.Repeat("long", 50), strings.Repeat("longer", 40))} {
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, must(listen(dir)).Close()) // which leaves the file, as a crash does
		_, err := Dial(t.Context(), dir)
		assert.True(t, isRefused(err), err)
		assert.ErrorContains(t, err, socketIn(dir))

		f := start(t, dir, defaultLimits())
		assert.Equal(t, f.db.Stats().Revision, must(f.client.Stats(t.Context())).Revision)
		assert.NoError(t, throughLink(dir, func(address string) error { return must(net.Dial("unix", address)).Close() }), "the way of other systems")
		require.NoError(t, f.db.Close())
		assert.NoFileExists(t, socketIn(dir))
	}
}

func TestTheSocketIsMadeOnceAFullDiskHasRoom(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a full disk gives another error")
	}
	dir := t.TempDir()
	db := must(store.Open(dir, store.WithLogger(slog.New(slog.DiscardHandler))))
	defer db.Close()
	var hasRoom atomic.Bool
	require.NoError(t, serve(db, defaultLimits(), func(dir string) (net.Listener, error) {
		if !hasRoom.Load() {
			return nil, os.NewSyscallError("bind", syscall.ENOSPC)
		}
		return listen(dir)
	}))
	assert.EqualValues(t, 1, db.Stats().BackgroundFailures)
	assert.NoFileExists(t, socketIn(dir))

	hasRoom.Store(true)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := Dial(t.Context(), dir)
		assert.NoError(c, err)
	}, time.Minute, 10*time.Millisecond)
}

func TestAnotherFileIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	db := must(store.Open(dir))
	defer db.Close()
	require.NoError(t, os.WriteFile(socketIn(dir), []byte("notes"), 0o600))
	assert.ErrorContains(t, Serve(db), "is no socket")
	assert.Equal(t, "notes", string(must(os.ReadFile(socketIn(dir)))))
}

func TestBadRequests(t *testing.T) {
	f := start(t, t.TempDir(), defaultLimits())
	for says, req := range map[string]request{
		`cannot "dance"`:          {Method: "dance"},
		"larger than 65536 bytes": {Method: methodScan, Start: strings.Repeat("x", 1<<20)},
		"not of the resource":     {Method: methodChanges, Span: source.Span{Resource: "/registry/configmaps/", Recent: true}},
		"must end in a slash":     {Method: methodChanges},
		"cannot compact":          {Method: methodCompact},
	} {
		_, err := f.client.remote.call(t.Context(), req)
		assert.ErrorContains(t, err, says)
	}

	conn := must(dial(t.Context(), f.dir))
	defer conn.Close()
	must(io.WriteString(conn, "\x03abc"))
	var r response
	require.NoError(t, gob.NewDecoder(conn).Decode(&r))
	assert.ErrorContains(t, r.Failure, "unreadable")
	assert.True(t, apierrors.IsTimeout(f.client.Compact(t.Context(), "99")), "an error keeps its status")
}

func TestClientsPastTheLimitWaitForIdleOnesToBeDropped(t *testing.T) {
	limits := defaultLimits()
	limits.connections, limits.requestTimeout = 2, 200*time.Millisecond
	f := start(t, t.TempDir(), limits)
	began := time.Now()
	for range limits.connections {
		defer must(dial(t.Context(), f.dir)).Close()
	}
	must(f.client.Stats(t.Context()))
	assert.GreaterOrEqual(t, time.Since(began), limits.requestTimeout)
}

func TestAStalledClientHoldsNothingUpForLong(t *testing.T) {
	ctx, limits := t.Context(), defaultLimits()
	limits.patience = 300 * time.Millisecond
	f := start(t, t.TempDir(), limits)
	f.fill(t, 40, 100_000)
	writeAndCompact := func(name string) {
		must(f.configMaps.Delete(ctx, "prod", name, nil))
		require.NoError(t, f.db.Compact(ctx, f.version()))
		assert.Zero(t, f.db.Stats().HistoryBytes)
	}

	var last error
	for obj, err := range f.client.Objects(ctx, dynamic.Query{}) {
		last = err
		if err == nil && obj.GetName() == "0" {
			writeAndCompact("9")
		}
	}
	assert.True(t, apierrors.IsResourceExpired(last), "a reader that is overtaken is told so: %v", last)

	stalled := must(f.client.remote.send(ctx, request{Method: methodBackup}))
	defer stalled.close()
	must(stalled.next())
	writeAndCompact("8")
	_, err := collect((&receivedImage{answer: stalled}).records)
	assert.ErrorContains(t, err, "gave up on a client this slow")
}

func TestABackupThatKeepsThePaceGivesWayToWrites(t *testing.T) {
	const objects, size = 100, 100_000
	ctx, limits := t.Context(), defaultLimits()
	limits.bytesPerSecond, limits.patience = 1, time.Second
	f := start(t, t.TempDir(), limits, store.WithSizeLimit(objects*size*5/4))
	f.fill(t, objects, size)
	slow := must(f.client.remote.send(ctx, request{Method: methodBackup}))
	defer slow.close()
	must(slow.next())

	read := make(chan error)
	go func() {
		var last error
		for _, last = range (&receivedImage{answer: slow}).records {
			time.Sleep(limits.patience / 25) // which is the client's slowness
		}
		read <- last
	}()
	for i := range objects / 2 { // twice what fits without compaction
		must(f.configMaps.Update(ctx, configMap("0", size+1+i)))
	}
	assert.ErrorContains(t, <-read, "gave up on a client this slow")
}

func TestADeadClientHoldsNothingUp(t *testing.T) {
	limits := defaultLimits()
	limits.patience = time.Hour
	f := start(t, t.TempDir(), limits)
	f.fill(t, 40, 100_000)
	ctx, kill := context.WithCancel(t.Context())
	must(must(f.client.remote.send(ctx, request{Method: methodBackup})).next())
	kill()
	assert.NoError(t, f.db.Compact(t.Context(), f.version()))
}
