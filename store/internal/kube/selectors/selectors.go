// Package selectors parses label and field selectors as Kubernetes does, with
// errors whose size and cost do not depend on how bad the input is.
package selectors

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// maxBytes is what a kube-apiserver takes in all the headers of a request, its URL included.
const maxBytes = 1 << 20

// ParseLabels returns a 400 that names the first fault of a bad selector.
func ParseLabels(selector string) (labels.Selector, error) {
	if err := checkLength("labelSelector", selector); err != nil {
		return nil, err
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, badRequest("invalid labelSelector %.256q: %.512s", selector, firstFault(err))
	}
	return parsed, nil
}

// ParseFields is ParseLabels for a field selector.
func ParseFields(selector string) (fields.Selector, error) {
	if err := checkLength("fieldSelector", selector); err != nil {
		return nil, err
	}
	parsed, err := fields.ParseSelector(selector)
	if err != nil {
		return nil, badRequest("invalid fieldSelector %.256q: write each term as field=value or field!=value", selector)
	}
	return parsed, nil
}

// firstFault avoids the text of a whole aggregate, which takes quadratic time to make.
func firstFault(err error) error {
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		return all.Errors()[0]
	}
	return err
}

func checkLength(name, selector string) error {
	if len(selector) > maxBytes {
		return badRequest("the %s has %d bytes, and the limit is %d", name, len(selector), maxBytes)
	}
	return nil
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}
