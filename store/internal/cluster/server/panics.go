package server

import (
	"fmt"
	"runtime/debug"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// recoverPanic is deferred around a user's hook, and turns its panic into *err
// before it unwinds through upstream's registry and the store.
func (s *Server) recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = s.reportPanic(cause)
	}
}

// reportPanic logs the stack, as the code under test may swallow the 500 that it returns.
func (s *Server) reportPanic(cause any) error {
	err := fmt.Errorf("panic: %v", cause)
	s.tasks.Reporter().Error("the fake cluster recovered from a panic", err, "stack", string(debug.Stack()))
	return apierrors.NewInternalError(err)
}
