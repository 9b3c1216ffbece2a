// Package batch sizes the transactions of a long job, for a log whose limits
// are known only by its refusals.
package batch

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Size is how many items the next transaction should take.
type Size struct {
	now, most int
}

// UpTo returns a size that starts at most, and never passes it.
func UpTo(most int) Size {
	return Size{most, most}
}

// Limit returns the size, which is at least 1.
func (s *Size) Limit() int {
	return s.now
}

// Retry takes the outcome of a transaction of n items, and reports whether to
// try again with fewer, because it was too large.
func (s *Size) Retry(n int, err error) bool {
	if err == nil {
		s.now = min(s.now+s.now/8+1, s.most) // the items that were too large may be behind us
	}
	return apierrors.IsRequestEntityTooLargeError(err) && s.Halve(n)
}

// Halve sets the size to half of n, and reports whether n could be halved.
func (s *Size) Halve(n int) bool {
	s.now = max(n/2, 1)
	return n > 1
}
