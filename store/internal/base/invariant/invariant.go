// Package invariant checks what cannot go wrong unless Logbook has a bug.
//
// With the build tag "invariants", which the tests use, a violation panics.
// Without it the checks cost nothing.
package invariant

import "fmt"

// NoError takes an error that is impossible, for the reason given.
func NoError(err error, reason string) {
	if Enabled && err != nil {
		panic(fmt.Sprintf("invariant violated: %s: %v", reason, err))
	}
}

// True takes a condition that always holds, and the same in words.
func True(condition bool, statement string) {
	if Enabled && !condition {
		panic("invariant violated: " + statement)
	}
}
