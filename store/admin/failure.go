package admin

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/errs"
)

// failure is an error that has crossed the socket. errors.Is and the functions
// of apierrors say of it what they said of the original.
type failure struct {
	Message string
	Code    int32
	Reason  metav1.StatusReason
	Causes  []string // the messages of the store's errors that it wraps
}

func failureOf(err error) *failure {
	status := errs.Status(err)
	f := &failure{Message: err.Error(), Code: status.Code, Reason: status.Reason}
	for _, cause := range []error{store.ErrClosed, store.ErrReadOnly, store.ErrFull, store.ErrDamaged, store.ErrUnknownOutcome} {
		if errors.Is(err, cause) {
			f.Causes = append(f.Causes, cause.Error())
		}
	}
	return f
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Is(target error) bool { return slices.Contains(f.Causes, target.Error()) }

func (f *failure) Status() metav1.Status {
	return metav1.Status{Status: metav1.StatusFailure, Code: f.Code, Reason: f.Reason, Message: f.Message}
}
