package fake

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

// Cluster is an API server on a memory store. It is safe for concurrent use.
type Cluster struct {
	server   *server.Server
	settings settings
	// reportMisuse reports a mistake in a call that returns no error.
	reportMisuse func(error)

	faults     faults
	watches    watches
	requestLog requestLog

	closing  sync.RWMutex    // orders the start of a request with Close
	lifetime context.Context // ends with Close
	cancel   context.CancelFunc
	inFlight sync.WaitGroup
}

// New starts a cluster that is closed when the test ends. It fails the test if
// an option is wrong, and later if a [Match] is.
func New(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	c, err := Start(options...)
	if err != nil {
		t.Fatalf("fake.New: %v", err)
	}
	c.reportMisuse = func(err error) { t.Error(err) }
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("closing the fake cluster: %v", err)
		}
	})
	return c
}

// Start is [New] for a TestMain or a program. The caller closes the cluster.
func Start(options ...Option) (*Cluster, error) {
	s := settingsOf(options)
	config, err := s.serverConfig()
	if err != nil {
		return nil, err
	}
	c := &Cluster{settings: s, reportMisuse: func(err error) { slog.Error("the fake cluster was misused", "error", err) }}
	c.server, err = server.New(config)
	if err != nil {
		return nil, err
	}
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	if err := c.seed(s.seeds); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Config returns a new config for any client. It has no rate limit, and its
// transport is the cluster itself, so it takes no TLS options.
func (c *Cluster) Config() *rest.Config {
	return &rest.Config{Host: "http://cluster.invalid", Transport: transport{c}, QPS: -1}
}

// WaitIdle returns once garbage collection has done all that it can about the
// writes that have returned. What has a finalizer of your own may remain. The error
// names each object that it failed on, such as through a clock that panics.
func (c *Cluster) WaitIdle(ctx context.Context) error {
	return c.server.WaitIdle(ctx)
}

// ExpireHistory makes every resourceVersion handed out so far too old to watch
// from or to continue a list at. Open watches go on: see [Cluster.CutWatches].
func (c *Cluster) ExpireHistory() {
	if err := c.server.ExpireHistory(); err != nil {
		c.reportMisuse(err)
	}
}

// Close ends the watches and waits for the requests under way. Later ones fail.
// Closing twice does nothing.
func (c *Cluster) Close() error {
	c.closing.Lock()
	c.cancel()
	c.closing.Unlock()
	c.inFlight.Wait()
	return c.server.Close()
}

// enter counts a request as in flight, unless the cluster is closed. The caller calls inFlight.Done.
func (c *Cluster) enter() error {
	c.closing.RLock()
	defer c.closing.RUnlock()
	if c.lifetime.Err() != nil {
		return store.ErrClosed
	}
	c.inFlight.Add(1)
	return nil
}
