package apistorage

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// tooLargeError is the store's 413 in a form that upstream's handlers recognise. They
// retry a write that is too large without its managedFields, but only if the error
// looks like that of etcd's client. A client of the server still gets the 413.
type tooLargeError struct {
	*apierrors.StatusError
}

func (e tooLargeError) Unwrap() error {
	return e.StatusError
}

// GRPCStatus has the code and the text that the handlers test for.
func (e tooLargeError) GRPCStatus() *status.Status {
	return status.New(codes.ResourceExhausted, "trying to send message larger than max: "+e.Error())
}

// markTooLarge wraps a 413 from the store if the write is part of an HTTP request.
// Other callers have no handler to retry it, and get the plain *StatusError.
func markTooLarge(ctx context.Context, err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsRequestEntityTooLargeError(refusal) {
		return err
	}
	if _, inRequest := request.RequestInfoFrom(ctx); !inRequest {
		return err
	}
	return tooLargeError{refusal}
}
