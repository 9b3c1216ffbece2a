package sample_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/bench/internal/sample"
	"github.com/logbook/logbook/codec"
)

func TestAnEventTakes600Bytes(t *testing.T) {
	c, err := codec.New[*corev1.Event](corev1.SchemeGroupVersion.WithKind("Event"), codec.Protobuf)
	require.NoError(t, err)
	for _, i := range []int{0, 999_999} {
		data, err := c.Encode(sample.Event(i))
		require.NoError(t, err)
		assert.Len(t, data, 600)
	}
}

func TestAPodTakesAbout10KB(t *testing.T) {
	assert.InDelta(t, 10_000, sample.PodOn(sample.Namespace(1), sample.Name(1), sample.Subject(1)).Size(), 500)
}
