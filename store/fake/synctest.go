package fake

import (
	"context"
	"testing"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// An informer reports each failure to apimachinery's ErrorHandlers. The first logs
// it, and the second sleeps until a millisecond after the last report, or after
// the start of the process. A synctest bubble begins in the year 2000, so there
// that sleep would last for decades.
//
// So in a test binary, and only for calls made in a bubble, the second handler is
// skipped. It is wrapped here because the list has no lock: once tests run, any
// write to it would race with their informers.
func init() {
	const rateLimiter = 1
	if testing.Testing() && len(utilruntime.ErrorHandlers) > rateLimiter {
		utilruntime.ErrorHandlers[rateLimiter] = skipInBubble(utilruntime.ErrorHandlers[rateLimiter])
	}
}

func skipInBubble(handler utilruntime.ErrorHandler) utilruntime.ErrorHandler {
	return func(ctx context.Context, err error, message string, keysAndValues ...any) {
		if !isInBubble() {
			handler(ctx, err, message, keysAndValues...)
		}
	}
}

// isInBubble relies on a bubble's time having no monotonic reading for Round(0) to strip.
func isInBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal ignores a missing monotonic reading
}
