// Package selectors parses label and field selectors as Kubernetes does, with
// errors whose size and cost do not depend on how bad the input is.
package selectors

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// maxBytes is what a kube-apiserver takes in all the headers of a request, its URL included.
const maxBytes = 1 << 20

// ParseLabels returns a 400 that names the first fault of a bad selector.
func ParseLabels(selector string) (labels.Selector, error) {
	if err := checkLength("labelSelector", selector); err != nil {
		return nil, err
	}
	var parsed labels.Selector
	err := checkValueSets(selector)
	if err == nil {
		parsed, err = labels.Parse(selector)
	}
	if err != nil {
		return nil, badRequest("invalid labelSelector %.256q: %.512s", selector, err)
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

// checkValueSets stops at the first bad value in parentheses. labels.Parse would
// describe them all, in time and memory that grow with the square of their number.
func checkValueSets(selector string) error {
	for _, set := range strings.Split(selector, "(")[1:] {
		set, _, _ = strings.Cut(set, ")")
		for value := range strings.FieldsFuncSeq(set, func(r rune) bool { return strings.ContainsRune(", \t\r\n\x00", r) }) {
			if problems := content.IsLabelValue(value); len(problems) > 0 {
				return fmt.Errorf("the value %.64q: %s", value, problems[0])
			}
		}
	}
	return nil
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
