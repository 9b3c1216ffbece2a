package mirror

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/logbook/logbook/store"
)

// remedy is what to do about a failed attempt.
//
// An informer lists again after almost any failure. A list loses the changes
// between the position and now, which an archive wants, so a mirror first tries
// to resume wherever the position may still be good.
type remedy int

const (
	retry          remedy = iota // the source or the store is away, and the position is not to blame
	listNow                      // the source cannot go on from the position
	listIfRepeated               // the source answers lists, but failed a watch
	listIfLasting                // one change cannot be stored for now, and holds up those behind it
)

// blockedPatience is how long one change may hold up a watch.
const blockedPatience = 10 * time.Second

// failure is an error with a remedy other than retry.
type failure struct {
	error
	remedy remedy
}

func (f failure) Unwrap() error { return f.error }

func remedyFor(err error) remedy {
	known, _ := errors.AsType[failure](err)
	return known.remedy
}

// sourceFailure gives an error of the source its remedy, which is otherwise the one given.
func sourceFailure(err error, otherwise remedy) error {
	switch {
	case isUnavailable(err):
		return err
	case isExpired(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
		return failure{err, listNow}
	}
	return failure{err, otherwise}
}

// isUnavailable reports whether the source is down or overloaded, which a list would only make worse.
func isUnavailable(err error) bool {
	return apierrors.IsTooManyRequests(err) || utilnet.IsConnectionRefused(err)
}

func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err)
}

// isRefusal reports whether the same write would always fail.
func isRefusal(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
}

// isBlocked reports whether a write may pass later, and other writes may pass now.
func isBlocked(err error) bool {
	return errors.Is(err, store.ErrFull) || remedyFor(err) == listIfLasting
}

// stall is the record of the failures at one place in a source.
type stall struct {
	at           cursor
	watchFailed  bool
	blockedSince time.Time
}

// needsList records a failure, and reports whether it is time to give up resuming.
func (s *stall) needsList(at cursor, r remedy, now time.Time) bool {
	if s.at != at {
		*s = stall{at: at}
	}
	switch r {
	case listIfRepeated:
		repeated := s.watchFailed
		s.watchFailed = true
		return repeated
	case listIfLasting:
		if s.blockedSince.IsZero() {
			s.blockedSince = now
		}
		return now.Sub(s.blockedSince).Abs() >= blockedPatience // the clock may have been set back
	}
	return r == listNow
}
