package fake

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

// seedObject is an object to seed.
type seedObject struct {
	manifest.Entry
	// replaceable says that it is from a file or a text, where the last entry for an object counts.
	replaceable bool
	// optional says that it is left out if its kind is not served.
	optional bool
}

// source returns objects to seed. The caller may alter them.
type source func(settings) ([]seedObject, error)

func fromObjects(objects []runtime.Object) source {
	return func(s settings) (seeds []seedObject, err error) {
		for i, obj := range objects {
			more, err := s.seedsOf(obj, fmt.Sprint("object ", i+1))
			if err != nil {
				return nil, err
			}
			seeds = append(seeds, more...)
		}
		return seeds, nil
	}
}

func (s settings) seedsOf(obj runtime.Object, position string) (seeds []seedObject, err error) {
	if raw, ok := obj.(*runtime.Unknown); ok && raw != nil {
		seeds, err := readText(position, raw.Raw, manifest.Options{})
		for i := range seeds {
			seeds[i].replaceable = false
		}
		return seeds, err
	}
	if !isNil(obj) && meta.IsListType(obj) && !isObject(obj) {
		items, err := meta.ExtractList(obj)
		for i := 0; i < len(items) && err == nil; i++ {
			var more []seedObject
			more, err = s.seedsOf(items[i], fmt.Sprintf("%s: item %d", position, i+1))
			seeds = append(seeds, more...)
		}
		return seeds, err
	}
	u := &unstructured.Unstructured{}
	kind, err := s.kindOf(obj)
	if err == nil {
		// Through JSON, as hand-written unstructured content may hold ints and typed maps.
		var text []byte
		text, err = json.Marshal(obj)
		if err == nil {
			err = kubejson.Unmarshal(text, &u.Object)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("seeding %s: %w", position, err)
	}
	u.SetGroupVersionKind(kind)
	return []seedObject{{Entry: manifest.Entry{Object: u, Position: position}}}, nil
}

// isObject tells a list from an object that has a field named Items.
func isObject(obj runtime.Object) bool {
	named, ok := obj.(metav1.Object)
	return ok && named.GetName()+named.GetGenerateName() != ""
}
