package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryOccurrenceIsCounted(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), 5003, 10, &out))
	assert.Contains(t, out.String(), "Stored 10 Events whose counts add up to 5003.")
	assert.ErrorContains(t, run(t.Context(), 1, 0, &out), "-pods is 0")
}
