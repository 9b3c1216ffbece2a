// Package tier sizes a test for the way it is run: by make test-short, make test or make soak.
package tier

import (
	"os"
	"strconv"
	"testing"
)

// Soak reports whether tests are to run at length.
func Soak() bool {
	return os.Getenv("LOGBOOK_SOAK") != ""
}

// Pick returns the value for the tier.
func Pick[T any](short, full, soak T) T {
	switch {
	case Soak():
		return soak
	case testing.Short():
		return short
	}
	return full
}

// SkipIfShort leaves a slow test out of the edit loop. It still runs in make test.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
}

// Seed returns the seed of a test's random choices, which is 1 unless LOGBOOK_SEED is set.
func Seed(t testing.TB) uint64 {
	t.Helper()
	text := os.Getenv("LOGBOOK_SEED")
	if text == "" {
		return 1
	}
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("LOGBOOK_SEED: %v", err)
	}
	return seed
}
