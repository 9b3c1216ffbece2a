package fake

import (
	"reflect"
	goruntime "runtime"
	"slices"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// An informer reports each failure to these handlers, one of which keeps the
// reports a millisecond apart. It starts from the real time, so in a synctest
// bubble, which begins in the year 2000, it would sleep for decades.
func init() {
	utilruntime.ErrorHandlers = slices.DeleteFunc(utilruntime.ErrorHandlers, func(handler utilruntime.ErrorHandler) bool {
		const pkg = "k8s.io/apimachinery/pkg/util/runtime."
		name := functionName(reflect.ValueOf(handler))
		return strings.HasPrefix(name, pkg) && name != pkg+"logError"
	})
}

func functionName(function reflect.Value) string {
	return goruntime.FuncForPC(function.Pointer()).Name()
}
