package delta_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/logbook/logbook/store/internal/base/delta"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestAFewEditsMakeASmallDelta(t *testing.T) {
	base := noise(1, 100_000)
	target := slices.Concat([]byte(`{"type":"ADDED","object":`), base[:40_000], []byte(`"resourceVersion":"7",`), base[40_000:99_999], []byte("}\n"))
	d := delta.Of(base, target)
	assert.Equal(t, append([]byte("before"), target...), d.AppendTo([]byte("before"), base))
	assert.Less(t, len(d), 80)
}

func TestUnlikeBytesHaveNoDelta(t *testing.T) {
	assert.Nil(t, delta.Of(noise(1, 10_000), noise(2, 10_000)))
}

func TestADeltaGivesItsTargetBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Few letters, so that a probe also matches in wrong places.
		piece := rapid.Custom(func(t *rapid.T) []byte {
			return bytes.Repeat(rapid.SliceOfN(rapid.ByteRange('a', 'c'), 0, 5).Draw(t, "text"), rapid.IntRange(1, 40).Draw(t, "times"))
		})
		pieces := rapid.SliceOfN(piece, 1, 8).Draw(t, "pieces")
		base := slices.Concat(pieces...)
		target := slices.Concat(rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(pieces), piece)).Draw(t, "target")...)
		d := delta.Of(base, target)
		if d != nil || len(target) <= 512 {
			require.Equal(t, string(target), string(d.AppendTo(nil, base)))
		}
	})
}
