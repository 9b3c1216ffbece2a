package admin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/addon/access"
)

// Client is a database that another process has open. It keeps no connection between
// calls, so it needs no closing, and is safe for concurrent use. Once that process
// has closed the database, every call fails with [store.ErrClosed].
type Client struct {
	dynamic.View
	remote remote
}

// Dial returns a client of the DB that answers in dir. It fails if none does within 15 seconds.
func Dial(ctx context.Context, dir string) (*Client, error) {
	const timeout = 15 * time.Second
	if dir == "" {
		return nil, errors.New("the path of the directory is empty")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s has not answered in %v", socketIn(dir), timeout))
	defer cancel()
	hello, err := remote{dir: dir}.call(ctx, request{Method: methodHello})
	if err != nil {
		return nil, err
	}
	c := &Client{remote: remote{dir: dir, session: hello.Session}}
	access.SetSource(&c.View, c.remote)
	return c, nil
}

// Compact is [store.DB.Compact].
func (c *Client) Compact(ctx context.Context, resourceVersion string) error {
	_, err := c.remote.call(ctx, request{Method: methodCompact, Version: resourceVersion})
	return err
}

// Shrink is [store.DB.Shrink].
func (c *Client) Shrink(ctx context.Context) error {
	_, err := c.remote.call(ctx, request{Method: methodShrink})
	return err
}
