package objects

import (
	"time"

	"github.com/logbook/logbook/store/internal/mvcc"
)

// Config sets up a store. The options of package store document each field.
type Config struct {
	mvcc.Config
	DecodedLimit     int64
	BookmarkInterval time.Duration
}

// DefaultConfig returns the defaults that package store documents.
func DefaultConfig() Config {
	return Config{Config: mvcc.DefaultConfig(), DecodedLimit: 512 << 20, BookmarkInterval: time.Minute}
}
