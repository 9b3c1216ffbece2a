package objects_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/logbook/logbook/store/internal/objects"
)

const sealedMark = "sealed:"

// marking calls every value stale that lacks its mark.
type marking struct {
	onSeal func(key string)
}

func (m marking) ToStorage(_ context.Context, key string, plain []byte) ([]byte, error) {
	m.onSeal(key)
	return append([]byte(sealedMark), plain...), nil
}

func (marking) FromStorage(_ context.Context, _ string, stored []byte) ([]byte, bool, error) {
	plain, sealed := bytes.CutPrefix(stored, []byte(sealedMark))
	return plain, !sealed, nil
}

func TestARewriteGoesRoundWhatIsInItsWay(t *testing.T) {
	config := objects.DefaultConfig()
	config.ObjectLimit = 200
	f := newFixture(t, config)
	for i := range 200 {
		f.paint(fmt.Sprint(i), "red")
	}
	valueOf := func(name string) string { return string(f.store.Records().Peek(prefix + name).Value) }
	f.paint("8", strings.Repeat("x", config.ObjectLimit-len(valueOf("8")))) // too large once it is sealed

	rewritten, err := f.store.RewriteStale(t.Context(), prefix, marking{func(key string) {
		switch key {
		case prefix + "100":
			f.paint("100", "blue")
		case prefix + "50":
			f.paint("50", "")
		}
	}})
	assert.ErrorContains(t, err, `1 under "/maps/" could not be rewritten, such as "/maps/8"`)
	assert.Equal(t, 197, rewritten)
	assert.Contains(t, valueOf("100"), "blue")
	assert.Nil(t, f.store.Records().Peek(prefix+"50"))
	assert.Contains(t, valueOf("99"), sealedMark)
}
