package fake

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

var definitionKind = crdv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

func fromText(name string, text []byte) source {
	return func(settings) ([]seedObject, error) { return readText(name, text, manifest.Options{}) }
}

func readText(name string, text []byte, options manifest.Options) (seeds []seedObject, _ error) {
	for entry, err := range manifest.Read(name, text, options) {
		if err != nil {
			return nil, err
		}
		if entry.Warning != "" {
			slog.Warn("a seed of the fake cluster repeats a key", "warning", entry.Warning)
		}
		seeds = append(seeds, seedObject{Entry: entry, replaceable: true})
	}
	return seeds, nil
}

// fromPath reads a file or a folder. If that holds CRDs, it takes whatever envtest
// would: envtest reads only the CRDs, so nothing that lies beside them can fail it.
func fromPath(path string) source {
	return func(settings) ([]seedObject, error) {
		seeds, nonObjects, err := readPath(path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(seeds, isDefinition) {
			if len(nonObjects) > 0 {
				return nil, nonObjects[0]
			}
			return seeds, nil
		}
		for _, err := range nonObjects {
			logLeftOut(err)
		}
		return asEnvtestReads(seeds)
	}
}

func readPath(path string) (seeds []seedObject, nonObjects []error, err error) {
	files := []string{path}
	if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		files, err = manifest.FilesIn(path, false)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, nil, err
		}
		// kustomize's own files hold no objects, but a CRD's file may have such a name too.
		mayBeKustomizes := file != path && strings.HasPrefix(filepath.Base(file), "kustomiz")
		more, err := readText(file, text, manifest.Options{OnNonObject: func(err error) {
			if !mayBeKustomizes {
				nonObjects = append(nonObjects, err)
			}
		}})
		if err != nil {
			return nil, nil, err
		}
		seeds = append(seeds, slices.DeleteFunc(more, func(s seedObject) bool {
			return mayBeKustomizes && s.Object.GroupVersionKind().Group == "kustomize.config.k8s.io"
		})...)
	}
	return seeds, nonObjects, nil
}

func isDefinition(s seedObject) bool {
	return s.Object.GroupVersionKind() == definitionKind
}

func asEnvtestReads(all []seedObject) (seeds []seedObject, _ error) {
	for _, s := range all {
		s.optional = true
		if !isDefinition(s) {
			seeds = append(seeds, s)
			continue
		}
		crd, err := decodeLeniently(s.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Position, err)
		}
		if crd.Spec.Group == "" || crd.Spec.Names.Kind == "" {
			logLeftOut(fmt.Errorf("%s: it is only a patch of a CRD, with no spec.group or no spec.names.kind", s.Position))
			continue
		}
		s.Object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Position, err)
		}
		seeds = append(seeds, s)
	}
	return seeds, nil
}

// decodeLeniently drops unknown fields, and takes a number or a boolean for a string.
func decodeLeniently(obj *unstructured.Unstructured) (*crdv1.CustomResourceDefinition, error) {
	var crd crdv1.CustomResourceDefinition
	text, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if kubejson.Unmarshal(text, &crd) == nil { // the usual case, and much the faster
		return &crd, nil
	}
	crd = crdv1.CustomResourceDefinition{}
	return &crd, yaml.Unmarshal(text, &crd)
}

func logLeftOut(reason error) {
	slog.Warn("the fake cluster leaves out a document that lies beside CRDs", "reason", reason)
}
