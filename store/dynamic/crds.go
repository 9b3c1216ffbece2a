package dynamic

import (
	"context"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type crdsByKind = map[schema.GroupKind]*crdv1.CustomResourceDefinitionSpec

// storedCRDs reads the CRDs once. One that cannot be read is left out, so that it
// does not stand in the way of other resources.
func (d *database) storedCRDs(ctx context.Context) (crdsByKind, error) {
	if d.crds != nil {
		return d.crds, nil
	}
	crds := crdsByKind{}
	for _, r := range d.matching(func(r Resource) bool { return r.groupKind() == definitionKind }) {
		for stored, err := range d.scan(ctx, r) {
			if err != nil {
				return nil, err
			}
			var crd crdv1.CustomResourceDefinition
			if obj, err := decode(stored.Value); err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd) == nil {
				crds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = &crd.Spec
			}
		}
	}
	d.crds = crds
	return crds, nil
}

func isBuiltin(kind schema.GroupKind) bool {
	_, ok := builtins()[kind]
	return ok
}
