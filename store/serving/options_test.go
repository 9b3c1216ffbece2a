package serving_test

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/serving"
)

func parse(args ...string) (*serving.Options, error) {
	options, flags := serving.NewOptions(), pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	options.StoreOptions = []store.Option{store.WithLogger(slog.New(slog.DiscardHandler))}
	return options, flags.Parse(args)
}

func optionsFor(t *testing.T, dir string, args ...string) *serving.Options {
	t.Helper()
	options, err := parse(append(args, "--data-dir", dir)...)
	require.NoError(t, err)
	return options
}

func open(t *testing.T, options *serving.Options, registry prometheus.Registerer) *serving.DB {
	t.Helper()
	db, err := options.Open(t.Context(), registry)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	storetest.Cleanup(t, db.DB)
	return db
}

// gauges returns the first sample of each metric.
func gauges(t assert.TestingT, registry *prometheus.Registry) map[string]float64 {
	families, err := registry.Gather()
	assert.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		values[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue()
	}
	return values
}

func TestEachMistakeNamesItsFlag(t *testing.T) {
	for args, want := range map[string]string{
		"":                                         "--data-dir or --etcd-servers",
		"--data-dir d --etcd-servers e":            "two places",
		"--etcd-servers e,":                        "empty URL",
		"--etcd-servers e --file-size-limit 1Gi":   "--file-size-limit does not go",
		"--etcd-servers e --etcd-keyfile k":        "--etcd-certfile and --etcd-keyfile",
		"--data-dir d --etcd-prefix /registry":     "--etcd-prefix needs --etcd-servers",
		"--data-dir d --lock-wait -1s":             "--lock-wait is -1s",
		"--data-dir d --retention 0":               "--retention is 0s",
		"--data-dir d --object-limit 33Mi":         "--object-limit: ",
		"--data-dir d --object-limit 1Ei":          "--object-limit: ",
		"--data-dir d --file-size-limit 1Ki":       "--file-size-limit: ",
		"--data-dir d --backup-dir b":              "need each other",
		"--data-dir d --backup-interval 1h":        "need each other",
		"--backup-dir b --backup-interval 1ms":     "a second or more",
		"--backup-interval 1h --backup-keep 0":     "--backup-keep is 0",
		"--size-limit 1GB":                         `"--size-limit" flag: it must be a whole number`,
		"--size-limit 500m":                        "a whole number", // thousandths, to Kubernetes
		"--size-limit -1":                          "a whole number",
		"--size-limit 99999999999999999999999999G": "a whole number",
	} {
		options, err := parse(strings.Fields(args)...)
		assert.ErrorContains(t, errors.Join(append(options.Validate(), err)...), want, args)
	}
	_, err := (&serving.Options{Directory: t.TempDir(), Retention: 1, SizeLimit: -1}).Open(t.Context(), nil)
	assert.EqualError(t, err, "--size-limit is -1, and must be positive, or 0 for the default")
}

func TestTheLimitsReachTheStore(t *testing.T) {
	registry := prometheus.NewRegistry()
	db := open(t, optionsFor(t, t.TempDir(), "--size-limit", "1.5Gi", "--file-size-limit", "4G", "--object-limit", "1Ki"), registry)
	assert.Subset(t, gauges(t, registry), map[string]float64{"logbook_size_limit_bytes": 3 << 29, "logbook_file_size_limit_bytes": 4e9})

	pods, err := store.NewCollection(db.DB, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"})
	require.NoError(t, err)
	_, err = pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "b"}, Spec: corev1.PodSpec{Hostname: strings.Repeat("x", 1024)}})
	assert.True(t, apierrors.IsRequestEntityTooLargeError(err), "%v", err)
}

func TestMustExist(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mistyped")
	_, err := optionsFor(t, dir, "--must-exist").Open(t.Context(), nil)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoDirExists(t, dir)
}

func TestTheAdminSocket(t *testing.T) {
	for flag, answers := range map[string]bool{"--admin-socket=false": false, "--must-exist=false": true} {
		dir := t.TempDir()
		open(t, optionsFor(t, dir, flag), nil)
		_, err := admin.Dial(t.Context(), dir)
		assert.Equal(t, answers, err == nil, "%s: %v", flag, err)
	}
}

// signalWriter receives for each line that is logged.
type signalWriter chan struct{}

func (w signalWriter) Write(line []byte) (int, error) {
	w <- struct{}{}
	return len(line), nil
}

// beginOpen returns once Open waits for the lock.
func beginOpen(ctx context.Context, t *testing.T, dir string) <-chan error {
	options, logged, result := optionsFor(t, dir), make(signalWriter, 16), make(chan error, 1)
	options.StoreOptions = []store.Option{store.WithLogger(slog.New(slog.NewTextHandler(logged, nil)))}
	go func() {
		db, err := options.Open(ctx, nil)
		if err == nil {
			err = db.Close()
		}
		result <- err
	}()
	<-logged
	return result
}

func TestItWaitsForTheLockUntilTheContextEnds(t *testing.T) {
	dir := t.TempDir()
	first := open(t, optionsFor(t, dir), nil)
	_, err := optionsFor(t, dir, "--lock-wait", "0").Open(t.Context(), nil)
	assert.ErrorIs(t, err, store.ErrInUse)
	patient := beginOpen(t.Context(), t, dir)
	require.NoError(t, first.Close())
	require.NoError(t, <-patient)

	open(t, optionsFor(t, dir), nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := beginOpen(ctx, t, dir)
	cancel()
	assert.ErrorIs(t, <-cancelled, context.Canceled)
}

func TestMetricsAreRegisteredUntilClose(t *testing.T) {
	registry := prometheus.NewRegistry()
	first, second := open(t, optionsFor(t, t.TempDir()), registry), open(t, optionsFor(t, t.TempDir()), registry)
	assert.Equal(t, []int64{0, 1}, []int64{first.Stats().BackgroundFailures, second.Stats().BackgroundFailures})
	require.NoError(t, second.Close())
	assert.Contains(t, gauges(t, registry), "logbook_revision")
	require.NoError(t, first.Close())
	assert.Empty(t, gauges(t, registry))
}
