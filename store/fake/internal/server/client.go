package server

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/logbook/logbook/store/fake/internal/collector"
	"github.com/logbook/logbook/store/fake/internal/kinds"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// internalClient is how the server reads and writes its own objects, bypassing faults,
// admission and the request log. [collector.Cluster] documents its methods.
type internalClient struct {
	*Server
}

func inNamespace(namespace string) context.Context {
	return request.WithNamespace(context.Background(), namespace)
}

func (m *mount) refTo(obj metav1.Object) collector.Ref {
	return collector.Ref{Resource: storageResource(m.kind), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// withMount calls use on the mount that holds ref. It ignores NotFound.
func (c internalClient) withMount(ref collector.Ref, use func(context.Context, *mount) error) error {
	k := kinds.Builtin().ByResource[ref.Resource]
	if k == nil {
		k = c.storedKind(ref.Resource)
	}
	if k == nil {
		return nil
	}
	m, err := c.mount(k)
	if err == nil {
		err = use(inNamespace(ref.Namespace), m)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (s *Server) storedKind(at schema.GroupVersionResource) *kinds.Kind {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, d := range s.definitions {
		if storageResource(d.Kinds[0]) == at {
			return d.Kinds[0]
		}
	}
	return nil
}

func (c internalClient) Get(ref collector.Ref) (found metav1.Object, err error) {
	err = c.withMount(ref, func(ctx context.Context, m *mount) error {
		obj, err := m.registry.Get(ctx, ref.Name, &metav1.GetOptions{})
		found, _ = obj.(metav1.Object)
		return err
	})
	return found, err
}

func (c internalClient) Locate(owner metav1.OwnerReference, namespace string) (collector.Ref, bool) {
	k := c.KindOf(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
	if k == nil || !k.IsStored() || k.Namespaced && namespace == "" || catalogue.NameProblem(owner.Name) != "" {
		return collector.Ref{}, false
	}
	if !k.Namespaced {
		namespace = ""
	}
	return collector.Ref{Resource: storageResource(k), Namespace: namespace, Name: owner.Name}, true
}

func (c internalClient) Delete(ref collector.Ref, seen *metav1.Preconditions, policy metav1.DeletionPropagation) error {
	return c.withMount(ref, func(ctx context.Context, m *mount) error {
		// There is no kubelet to wait for.
		_, _, err := m.delete(ctx, ref.Name, &metav1.DeleteOptions{Preconditions: seen, PropagationPolicy: &policy, GracePeriodSeconds: new(int64)})
		if apierrors.IsConflict(err) {
			return nil
		}
		return err
	})
}

func (c internalClient) Modify(ref collector.Ref, change func(metav1.Object)) error {
	return c.update(ref, "", func(obj runtime.Object) error {
		change(obj.(metav1.Object))
		return nil
	})
}

func (c internalClient) Finalize(namespace string) error {
	return c.update(collector.Ref{Resource: collector.Namespaces, Name: namespace}, "finalize", func(obj runtime.Object) error {
		spec := &obj.(*corev1.Namespace).Spec
		spec.Finalizers = slices.DeleteFunc(spec.Finalizers, func(name corev1.FinalizerName) bool { return name == corev1.FinalizerKubernetes })
		return nil
	})
}

func (c internalClient) update(ref collector.Ref, subresource string, change func(runtime.Object) error) error {
	return c.withMount(ref, func(ctx context.Context, m *mount) error {
		return endpoint{m, subresource}.modify(ctx, ref.Name, &metav1.UpdateOptions{FieldManager: "kube-controller-manager"}, change)
	})
}

// modify updates an object that exists, retrying on conflict.
func (e endpoint) modify(ctx context.Context, name string, options *metav1.UpdateOptions, change func(runtime.Object) error) error {
	update := rest.DefaultUpdatedObjectInfo(nil, func(_ context.Context, _, old runtime.Object) (runtime.Object, error) {
		if old.(metav1.Object).GetUID() == "" {
			return nil, apierrors.NewNotFound(e.kind.Resource().GroupResource(), name)
		}
		obj := old.DeepCopyObject()
		if err := change(obj); err != nil || options.FieldManager == "" {
			return obj, err
		}
		return e.Endpoints[e.subresource].Scope.FieldManager.UpdateNoErrors(old, obj, options.FieldManager), nil
	})
	_, _, err := e.Update(ctx, name, update, nil, nil, false, options)
	return err
}

func (c internalClient) Contents(namespace string) (all []collector.Ref, err error) {
	c.mu.RLock()
	used := map[schema.GroupVersionResource]bool{}
	for k := range c.mounts {
		used[storageResource(k)] = k.Namespaced && k.IsStored()
	}
	for _, d := range c.definitions { // its mount may have gone with an older schema
		used[storageResource(d.Kinds[0])] = d.Kinds[0].Namespaced
	}
	c.mu.RUnlock()

	maps.DeleteFunc(used, func(_ schema.GroupVersionResource, hasContent bool) bool { return !hasContent })
	for _, resource := range slices.SortedFunc(maps.Keys(used), func(a, b schema.GroupVersionResource) int { return strings.Compare(a.String(), b.String()) }) {
		err := c.withMount(collector.Ref{Resource: resource}, func(_ context.Context, m *mount) error {
			refs, err := m.refsIn(namespace)
			all = append(all, refs...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (m *mount) refsIn(namespace string) (refs []collector.Ref, err error) {
	list, err := m.registry.List(inNamespace(namespace), nil)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(obj runtime.Object) error {
		refs = append(refs, m.refTo(obj.(metav1.Object)))
		return nil
	})
	return refs, err
}
