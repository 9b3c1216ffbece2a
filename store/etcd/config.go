package etcd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/internal/log"
)

// Config says where on etcd the data is. Client and Prefix are all that it needs.
type Config struct {
	// Client stays the caller's, to be closed after the DB.
	Client *clientv3.Client
	// Prefix is what the keys begin with, such as "/logbook/". A missing last slash is added.
	Prefix string
	// MaxRequestBytes is etcd's --max-request-bytes, which bounds a transaction. The
	// default is etcd's, 1.5 MiB. Above 2 MiB, raise the client's MaxCallSendMsgSize too.
	MaxRequestBytes int
	// Timeout is how long a call keeps trying while etcd is out of reach, if its
	// context does not end first. The default is 15 seconds.
	Timeout time.Duration
	// QuotaBytes is etcd's --quota-backend-bytes, for an etcd before 3.6, which does not report it.
	// Where the quota is known, [Open]'s DB keeps the last part of it for deletions.
	QuotaBytes int64
	// MustExist makes [Open] fail with [io/fs.ErrNotExist] rather than create a database.
	// Set it once there is one, so that a mistyped Prefix cannot serve an empty store.
	MustExist bool
}

func (c Config) complete() (Config, error) {
	const minRequestBytes, maxPrefixBytes = 1 << 20, 256 // the store's own batches rely on both
	c.MaxRequestBytes, c.Timeout = cmp.Or(c.MaxRequestBytes, 1536<<10), cmp.Or(c.Timeout, 15*time.Second)
	switch {
	case c.Client == nil || c.Client.KV == nil || c.Client.Watcher == nil:
		return c, errors.New("the etcd config needs a Client from clientv3.New")
	case strings.Trim(c.Prefix, "/") == "" || len(c.Prefix) > maxPrefixBytes:
		return c, fmt.Errorf(`the etcd prefix is %.64q, and must be like "/logbook/", with at most %d bytes`, c.Prefix, maxPrefixBytes)
	case c.MaxRequestBytes < minRequestBytes:
		return c, fmt.Errorf("MaxRequestBytes is %d, and must be at least %d", c.MaxRequestBytes, minRequestBytes)
	case c.Timeout < 0:
		return c, fmt.Errorf("the etcd Timeout is %v, and must be positive, or 0 for the default", c.Timeout)
	case c.QuotaBytes < 0:
		return c, fmt.Errorf("QuotaBytes is %d, and must be positive, or 0 if it is not known", c.QuotaBytes)
	}
	c.Prefix = strings.TrimSuffix(c.Prefix, "/") + "/"
	return c, nil
}

// capacity leaves room in a request for the head, the turn and etcd's own fields.
func (c Config) capacity() log.Capacity {
	const perRequest, perWrite = 8 << 10, 100
	return log.Capacity{Bytes: c.MaxRequestBytes - perRequest, Overhead: len(c.Prefix) + perWrite}
}
