package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/objects"
)

// position is how far a source has been read. It is a metadata entry, which each
// transaction of that source compares and replaces. That one rule is what makes
// a crash, a write of unknown outcome and a second mirror all safe.
type position struct {
	stamp  string // random, and new with each change, as the pages of a list have no version to tell them apart
	mode   mode
	filter string // see Source.filter
	cursor
	incomplete bool // a change has been skipped since the last list began
}

const (
	positionFormat = "%q %q %q %q"
	// positionSuffix follows only if the position cannot be told without it.
	positionSuffix = " %q %t"
)

var errOvertaken = errors.New("another mirror is following the source")

func positionKey(keyPrefix, source string) string {
	return "mirror/positions" + keyPrefix + source
}

func parsePosition(key string, value []byte) (p position, err error) {
	if len(value) == 0 {
		return p, nil
	}
	text := bytes.NewReader(value)
	_, err = fmt.Fscanf(text, positionFormat, &p.stamp, &p.mode, &p.filter, &p.resume)
	p.reached = p.resume
	if err == nil && text.Len() > 0 {
		_, err = fmt.Fscanf(text, positionSuffix, &p.reached, &p.incomplete)
	}
	if err != nil {
		return position{}, fmt.Errorf("the position %q is unreadable: %w", key, err)
	}
	return p, nil
}

// encode gives the zero position no bytes, which removes its entry.
func (p position) encode() []byte {
	if p == (position{}) {
		return nil
	}
	text := fmt.Appendf(nil, positionFormat, p.stamp, p.mode, p.filter, p.resume)
	if p.reached != p.resume || p.incomplete {
		text = fmt.Appendf(text, positionSuffix, p.reached, p.incomplete)
	}
	return text
}

// position returns the zero position for a source that has none.
func (m *Mirror[T]) position(ctx context.Context, source string) (position, error) {
	if err := m.metadata.CatchUp(ctx); err != nil {
		return position{}, err
	}
	entry := m.metadata.Meta(positionKey(m.prefix, source))
	return parsePosition(entry.Key, entry.Value)
}

// positions returns every position that is stored for a collection, by source.
func positions(metadata objects.Metadata, keyPrefix string) (map[string]position, error) {
	all, prefix := map[string]position{}, positionKey(keyPrefix, "")
	var errs []error
	for entry := range metadata.ScanMeta(prefix) {
		p, err := parsePosition(entry.Key, entry.Value)
		all[strings.TrimPrefix(entry.Key, prefix)], errs = p, append(errs, err)
	}
	return all, errors.Join(errs...)
}

// checkMode refuses a collection that another kind of mirror has written.
func checkMode(metadata objects.Metadata, keyPrefix string, want mode) error {
	stored, err := positions(metadata, keyPrefix)
	if err != nil {
		return err
	}
	for _, p := range stored {
		if p.mode != want {
			return fmt.Errorf("%q was written in %q mode, not %q: choose another KeyPrefix, or purge its sources", keyPrefix, p.mode, want)
		}
	}
	return nil
}

// move commits what write stages and the new position together, if the stored
// position is still from. Otherwise it fails with errOvertaken.
func (m *Mirror[T]) move(ctx context.Context, source string, from, to position, write func(*store.Tx, writer[T]) error) error {
	key := positionKey(m.prefix, source)
	return m.target.transact(ctx, source, func(tx *store.Tx, w writer[T]) error {
		switch stored, err := parsePosition(key, access.TxMetadata(tx).Meta(key)); {
		case err != nil:
			return err
		case stored != from:
			return errOvertaken
		}
		access.TxMetadata(tx).SetMeta(key, to.encode())
		return write(tx, w)
	})
}
