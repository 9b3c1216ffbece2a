// Package rv holds the rules of Kubernetes resourceVersions: what a version
// is, which snapshot a list or watch request asks for, and how a paged list
// continues.
//
// A [Version] can be compared and printed, and that is all. Its string is a
// plain increasing integer, because parts of client-go parse it.
//
// Errors are API statuses, with the codes that kube-apiserver gives.
package rv

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Version names one state of a store. The zero Version names none and is
// older than all others; in a request it leaves the choice to the store.
type Version struct {
	revision int64
}

// Parse reads a resourceVersion. Both "" and "0" give the zero Version.
// Anything but a canonical decimal is a 400.
func Parse(s string) (Version, error) {
	if s == "" || s == "0" {
		return Version{}, nil
	}
	revision, err := strconv.ParseInt(s, 10, 64)
	if err != nil || s[0] < '1' {
		return Version{}, apierrors.NewBadRequest(fmt.Sprintf(
			"invalid resourceVersion %.64q: pass one that the store returned, a decimal from 1 to %d with no sign or leading zero",
			s, int64(math.MaxInt64)))
	}
	return Version{revision}, nil
}

// FromRevision is for stores, which number their changes: it gives the Version
// of a revision. A revision below 1 gives the zero Version.
func FromRevision(revision int64) Version {
	return Version{max(revision, 0)}
}

// Revision is the inverse of [FromRevision]. Only the store that issued v can
// give the number a meaning: to anyone else its neighbours may not exist.
func (v Version) Revision() int64 {
	return v.revision
}

// IsZero reports whether v names no state.
func (v Version) IsZero() bool {
	return v.revision == 0
}

// Compare returns -1 if v is older than other, +1 if it is newer, and 0 if
// they are the same. Versions of different stores have no order.
func (v Version) Compare(other Version) int {
	return cmp.Compare(v.revision, other.revision)
}

// String returns v as a resourceVersion, which is empty for the zero Version.
func (v Version) String() string {
	if v.IsZero() {
		return ""
	}
	return strconv.FormatInt(v.revision, 10)
}

// MarshalText writes v as [Version.String] does.
func (v Version) MarshalText() ([]byte, error) {
	return []byte(v.String()), nil
}

// UnmarshalText reads v as [Parse] does.
func (v *Version) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err != nil {
		return err
	}
	*v = parsed
	return nil
}
