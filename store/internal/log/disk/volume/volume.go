// Package volume asks a file system about its space, takes some in advance and gives some back.
package volume

import (
	"errors"
	"slices"
	"strings"
)

// Usage is the space of a file system, in bytes.
type Usage struct {
	Total int64
	Free  int64 // for a user with no privileges
}

// IsFull reports whether err is the system's refusal of more space: on the
// volume, under a quota, or under the limit on the size of a file.
func IsFull(err error) bool {
	return slices.ContainsFunc(fullErrors, func(full error) bool { return errors.Is(err, full) })
}

// SaysFull is [IsFull] for an error that has kept only the text of its cause.
func SaysFull(err error) bool {
	return slices.ContainsFunc(fullErrors, func(full error) bool { return strings.HasSuffix(err.Error(), full.Error()) })
}
