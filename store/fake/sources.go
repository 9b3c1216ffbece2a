package fake

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

// source gives objects to seed, which are its caller's to alter.
type source func(settings) ([]manifest.Entry, error)

func fromObjects(objects []runtime.Object) source {
	return func(s settings) (entries []manifest.Entry, err error) {
		for i, obj := range objects {
			more, err := s.entriesOf(obj, fmt.Sprint("object ", i+1))
			if err != nil {
				return nil, err
			}
			entries = append(entries, more...)
		}
		return entries, nil
	}
}

func (s settings) entriesOf(obj runtime.Object, position string) (entries []manifest.Entry, err error) {
	if raw, ok := obj.(*runtime.Unknown); ok && raw != nil {
		return fromText(position, raw.Raw)(s)
	}
	if !isNil(obj) && meta.IsListType(obj) && !isObject(obj) {
		items, err := meta.ExtractList(obj)
		for i := 0; i < len(items) && err == nil; i++ {
			var more []manifest.Entry
			more, err = s.entriesOf(items[i], fmt.Sprintf("%s: item %d", position, i+1))
			entries = append(entries, more...)
		}
		return entries, err
	}
	u := &unstructured.Unstructured{}
	kind, err := s.kindOf(obj)
	if err == nil {
		// Through JSON, as hand-written unstructured content may hold ints and typed maps.
		var text []byte
		if text, err = json.Marshal(obj); err == nil {
			err = kubejson.Unmarshal(text, &u.Object)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("seeding %s: %w", position, err)
	}
	u.SetGroupVersionKind(kind)
	return []manifest.Entry{{Object: u, Position: position}}, nil
}

// isObject tells a list from an object that has a field named Items.
func isObject(obj runtime.Object) bool {
	named, ok := obj.(metav1.Object)
	return ok && named.GetName()+named.GetGenerateName() != ""
}

func fromText(name string, text []byte) source {
	return func(settings) (entries []manifest.Entry, err error) {
		for entry, err := range manifest.Read(name, text) {
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
		return entries, nil
	}
}

func fromPath(path string) source {
	return func(s settings) (entries []manifest.Entry, err error) {
		files, err := manifestsAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			more, err := fromText(file, text)(s)
			if err != nil {
				return nil, err
			}
			entries = append(entries, more...)
		}
		return entries, nil
	}
}

func manifestsAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	listing, err := os.ReadDir(path)
	for _, file := range listing {
		if !file.IsDir() && !strings.HasPrefix(file.Name(), "kustomiz") && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(file.Name())) {
			files = append(files, filepath.Join(path, file.Name()))
		}
	}
	if err == nil && files == nil {
		err = fmt.Errorf("%s has no file named *.yaml, *.yml or *.json", path)
	}
	return files, err
}
