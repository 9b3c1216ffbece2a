package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/logbook/logbook/store/internal/object"
)

// position is how far a source has been read. It is a metadata entry, which each
// transaction of that source compares and replaces. That one rule is what makes
// a crash, a write of unknown outcome and a second mirror all safe.
type position struct {
	stamp   string // new in each transaction, as versions have no order and pages have none of their own
	mode    mode
	filter  string // see Source.filter
	version string // where a watch resumes; empty until a list is complete
}

const positionFormat = "%q %q %q %q"

var errOvertaken = errors.New("another mirror is following the source")

func (m *Mirror[T]) positionKey(source string) string {
	return "mirror/positions" + m.prefix + source
}

func parsePosition(key string, value []byte) (p position, err error) {
	if len(value) == 0 {
		return p, nil
	}
	if _, err := fmt.Sscanf(string(value), positionFormat, &p.stamp, &p.mode, &p.filter, &p.version); err != nil {
		return position{}, fmt.Errorf("the position %q is unreadable: %w", key, err)
	}
	return p, nil
}

// encode gives the zero position no bytes, which removes its entry.
func (p position) encode() []byte {
	if p == (position{}) {
		return nil
	}
	return fmt.Appendf(nil, positionFormat, p.stamp, p.mode, p.filter, p.version)
}

// position returns the zero position for a source that has none.
func (m *Mirror[T]) position(source string) (position, error) {
	entry := m.engine.Meta(m.positionKey(source))
	return parsePosition(entry.Key, entry.Value)
}

// positions returns every stored position, by source.
func (m *Mirror[T]) positions() (map[string]position, error) {
	all, prefix := map[string]position{}, m.positionKey("")
	var errs []error
	for entry := range m.engine.ScanMeta(prefix) {
		p, err := parsePosition(entry.Key, entry.Value)
		all[strings.TrimPrefix(entry.Key, prefix)], errs = p, append(errs, err)
	}
	return all, errors.Join(errs...)
}

func (m *Mirror[T]) newPosition(filter, version string) position {
	return position{stamp: rand.Text(), mode: m.mode, filter: filter, version: version}
}

// move commits what write stages and the new position together, if the stored
// position is still from. Otherwise it fails with errOvertaken.
func (m *Mirror[T]) move(ctx context.Context, source string, from, to position, write func(*object.Tx, writer[T]) error) error {
	key := m.positionKey(source)
	return m.target.transact(ctx, source, func(tx *object.Tx, w writer[T]) error {
		switch stored, err := parsePosition(key, tx.Meta(key)); {
		case err != nil:
			return err
		case stored != from:
			return errOvertaken
		}
		tx.SetMeta(key, to.encode())
		return write(tx, w)
	})
}
