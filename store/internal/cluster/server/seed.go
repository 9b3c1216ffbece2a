package server

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/internal/cluster/collector"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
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

func (s *Server) noteImplicit(ref collector.Ref, uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.implicit[ref] = uid
}

// isImplicit reports whether the object at ref is one that the server has created unasked. A seed replaces such an object.
func (s *Server) isImplicit(ref collector.Ref) bool {
	s.mu.RLock()
	uid := s.implicit[ref]
	s.mu.RUnlock()
	if uid == "" {
		return false
	}
	stored, _ := internalClient{s}.Get(ref) // creating it reports an error
	return stored != nil && stored.GetUID() == uid
}

// makeWayForSeed deletes the Service that a seed replaces, which would hold on to its address.
func (e endpoint) makeWayForSeed(ctx context.Context, obj metav1.Object) error {
	ref := refTo(e.kind, obj)
	if seedOf(ctx) == nil || e.kind.Kind != "Service" || !e.server.isImplicit(ref) {
		return nil
	}
	return internalClient{e.server}.Delete(ref, nil, metav1.DeletePropagationBackground)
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
func (s *Server) applySeed(ctx context.Context, obj runtime.Object, seed *unstructured.Unstructured) (runtime.Object, error) {
	k := s.KindOf(seed.GroupVersionKind())
	if k == nil {
		return nil, errStaleKind
	}
	m, err := s.mount(k)
	if err != nil {
		return nil, err
	}
	return m.edit(obj, func(obj runtime.Object) error {
		if err := copySeedFields(obj, seed); err != nil {
			return err
		}
		if namespace, ok := obj.(*corev1.Namespace); ok && namespace.DeletionTimestamp != nil {
			namespace.Status.Phase = corev1.NamespaceTerminating
		}
		if k.Custom && seed.Object["status"] != nil {
			if problems := m.Endpoints[""].Strategy.Validate(ctx, obj); len(problems) > 0 {
				return apierrors.NewInvalid(k.GroupVersionKind().GroupKind(), seed.GetName(), problems)
			}
		}
		return nil
	})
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
