package main

import (
	"cmp"
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// forEach stops at the first error, of items or of use.
func forEach[T any](items iter.Seq2[T, error], use func(T) error) error {
	for item, err := range items {
		if err == nil {
			err = use(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// follow is forEach for items that come one by one, so that each is printed at once.
func follow[T any](c *console, items iter.Seq2[T, error], use func(T) error) error {
	if err := c.out.Flush(); err != nil {
		return err
	}
	return forEach(items, func(item T) error { return cmp.Or(use(item), c.out.Flush()) })
}

// atLeastOne yields items, or the error if there are none.
func atLeastOne[T any](items iter.Seq2[T, error], otherwise error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		empty := true
		for item, err := range items {
			empty = false
			if !yield(item, err) {
				return
			}
		}
		if empty {
			var none T
			yield(none, otherwise)
		}
	}
}

// counting adds each item to the progress.
func counting[T any](items iter.Seq2[T, error], p *progress) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item, err := range items {
			p.objects.Add(1)
			if !yield(item, err) {
				return
			}
		}
	}
}

func withoutErrors[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// objectMaps yields what to marshal, as the marshaler of Unstructured escapes HTML and is slower.
func objectMaps(objects iter.Seq2[*unstructured.Unstructured, error]) iter.Seq2[map[string]any, error] {
	return func(yield func(map[string]any, error) bool) {
		for obj, err := range objects {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(obj.Object, nil) {
				return
			}
		}
	}
}
