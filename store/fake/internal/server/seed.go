package server

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/fake/internal/kinds"
)

// NewUID returns the next of the server's UIDs.
func (s *Server) NewUID() types.UID {
	return s.random.uid()
}

// UIDOf returns the UID of the owner of an object in namespace, or "" if there is none.
func (s *Server) UIDOf(owner metav1.OwnerReference, namespace string) types.UID {
	if at, known := (internalClient{s}).Locate(owner, namespace); known {
		if obj, _ := (internalClient{s}).Get(at); obj != nil {
			return obj.GetUID()
		}
	}
	return ""
}

// isImplicitNamespace reports whether obj is a namespace that the server has already
// created on first use. A seed replaces such a namespace.
func (s *Server) isImplicitNamespace(obj runtime.Object) bool {
	seed, isNamespace := obj.(*corev1.Namespace)
	if !isNamespace {
		return false
	}
	stored, _ := s.namespace(seed.Name) // creating it reports an error
	s.mu.RLock()
	defer s.mu.RUnlock()
	return stored != nil && s.implicitNamespaces.Has(stored.UID)
}

type seedKey struct{}

// WithSeed makes the creation of obj keep what a server would set itself.
func WithSeed(ctx context.Context, obj *unstructured.Unstructured) context.Context {
	return context.WithValue(ctx, seedKey{}, obj)
}

func seedOf(ctx context.Context) *unstructured.Unstructured {
	seed, _ := ctx.Value(seedKey{}).(*unstructured.Unstructured)
	return seed
}

// applySeed puts back the fields of the seed that the registry cleared or replaced in obj.
func (m *mount) applySeed(ctx context.Context, obj runtime.Object, seed *unstructured.Unstructured) error {
	if err := copySeedFields(obj, seed); err != nil {
		return err
	}
	if namespace, ok := obj.(*corev1.Namespace); ok && namespace.DeletionTimestamp != nil {
		namespace.Status.Phase = corev1.NamespaceTerminating
	}
	if m.kind.Custom && seed.Object["status"] != nil {
		if problems := m.Endpoints[""].Strategy.Validate(ctx, obj); len(problems) > 0 {
			return apierrors.NewInvalid(m.kind.GroupVersionKind().GroupKind(), seed.GetName(), problems)
		}
	}
	return nil
}

func copySeedFields(obj runtime.Object, seed *unstructured.Unstructured) error {
	return kinds.Edit(obj, func(u *unstructured.Unstructured) error {
		for _, name := range []string{"uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation", "managedFields"} {
			if value, _, _ := unstructured.NestedFieldNoCopy(seed.Object, "metadata", name); value != nil {
				if err := unstructured.SetNestedField(u.Object, value, "metadata", name); err != nil {
					return err
				}
			}
		}
		// A CRD keeps the status that the server gave it, which says that it is served.
		if status := seed.Object["status"]; !isBlank(status) && seed.GetKind() != "CustomResourceDefinition" {
			u.Object["status"] = runtime.DeepCopyJSONValue(status)
		}
		return nil
	})
}

// isBlank is true of a zero Go struct, once converted.
func isBlank(value any) bool {
	fields, isMap := value.(map[string]any)
	for _, field := range fields {
		if !isBlank(field) {
			return false
		}
	}
	return isMap || value == nil
}
