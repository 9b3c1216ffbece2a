package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/logbook/logbook/store/internal/cluster/collector"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// internalClient is how the server reads and writes its own objects, bypassing faults,
// admission and the request log. [collector.Cluster] documents its methods.
type internalClient struct {
	*Server
}

// Administrator is the user of the server's own calls, and of a client that gives no credentials.
var Administrator = &user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}

// internalContext has what a registry expects to find of a request.
func internalContext(k *kinds.Kind, subresource, namespace string) context.Context {
	info := &request.RequestInfo{IsResourceRequest: true, APIGroup: k.Group, APIVersion: k.Version, Resource: k.Name, Subresource: subresource, Namespace: namespace}
	return request.WithRequestInfo(request.WithUser(request.WithNamespace(context.Background(), namespace), Administrator), info)
}

func refTo(k *kinds.Kind, obj metav1.Object) collector.Ref {
	return collector.Ref{Resource: k.StoredAs, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// withEndpoint calls use on the resource that holds ref, or on a subresource of it. It ignores NotFound.
func (s *Server) withEndpoint(ref collector.Ref, subresource string, use func(context.Context, endpoint) error) error {
	k := s.builtin.ByResource[ref.Resource]
	if k == nil {
		k = s.storedKind(ref.Resource)
	}
	if k == nil {
		return nil
	}
	m, err := s.mount(k)
	if errors.Is(err, errStaleKind) {
		return s.withEndpoint(ref, subresource, use)
	}
	if err == nil {
		err = use(internalContext(k, subresource, ref.Namespace), endpoint{m, subresource})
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
		if d.Kinds[0].StoredAs == at {
			return d.Kinds[0]
		}
	}
	return nil
}

// Read returns an object in the version that resource names, or nil if there is none.
func (s *Server) Read(resource schema.GroupVersionResource, namespace, name string) (found runtime.Object, err error) {
	err = s.withEndpoint(collector.Ref{Resource: resource, Namespace: namespace}, "", func(ctx context.Context, e endpoint) error {
		obj, err := e.Get(ctx, name, &metav1.GetOptions{})
		if err == nil {
			found, err = e.external(obj)
		}
		return err
	})
	return found, err
}

// ReadAll is Read for the objects of a namespace, or of all. They are not to be altered.
func (s *Server) ReadAll(resource schema.GroupVersionResource, namespace string) (all []runtime.Object, err error) {
	err = s.withEndpoint(collector.Ref{Resource: resource, Namespace: namespace}, "", func(ctx context.Context, e endpoint) error {
		list, err := e.List(ctx, &internalversion.ListOptions{})
		if err == nil {
			list, err = e.external(list)
		}
		if err == nil {
			all, err = meta.ExtractList(list)
		}
		return err
	})
	return all, err
}

func (c internalClient) Get(ref collector.Ref) (metav1.Object, error) {
	obj, err := c.Read(ref.Resource, ref.Namespace, ref.Name)
	found, _ := obj.(metav1.Object)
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
	return collector.Ref{Resource: k.StoredAs, Namespace: namespace, Name: owner.Name}, true
}

func (c internalClient) Delete(ref collector.Ref, seen *metav1.Preconditions, policy metav1.DeletionPropagation) error {
	return c.withEndpoint(ref, "", func(ctx context.Context, e endpoint) error {
		options := &metav1.DeleteOptions{Preconditions: seen, PropagationPolicy: &policy, GracePeriodSeconds: new(int64)} // there is no kubelet to wait for
		_, _, err := e.Delete(ctx, ref.Name, rest.ValidateAllObjectFunc, options)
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
	return c.withEndpoint(ref, subresource, func(ctx context.Context, e endpoint) error {
		return e.modify(ctx, ref.Name, &metav1.UpdateOptions{FieldManager: "kube-controller-manager"}, change)
	})
}

// modify updates an object that exists, retrying on conflict.
func (e endpoint) modify(ctx context.Context, name string, options *metav1.UpdateOptions, change func(runtime.Object) error) error {
	update := rest.DefaultUpdatedObjectInfo(nil, func(_ context.Context, _, old runtime.Object) (runtime.Object, error) {
		if old.(metav1.Object).GetUID() == "" {
			return nil, apierrors.NewNotFound(e.kind.Resource().GroupResource(), name)
		}
		obj, err := e.edit(old.DeepCopyObject(), change)
		if err != nil || options.FieldManager == "" {
			return obj, err
		}
		return e.Endpoints[e.subresource].Scope.FieldManager.UpdateNoErrors(old, obj, options.FieldManager), nil
	})
	_, _, err := e.Update(ctx, name, update, rest.ValidateAllObjectFunc, rest.ValidateAllObjectUpdateFunc, false, options)
	return err
}

func (c internalClient) Contents(namespace string) (all []collector.Ref, err error) {
	for _, resource := range c.namespacedResourcesInUse() {
		refs, err := c.refsIn(resource, namespace)
		if err != nil {
			return nil, err
		}
		all = append(all, refs...)
	}
	return all, nil
}

func (s *Server) namespacedResourcesInUse() []schema.GroupVersionResource {
	s.mu.RLock()
	defer s.mu.RUnlock()
	used := map[schema.GroupVersionResource]bool{}
	for k := range s.mounts {
		used[k.StoredAs] = k.Namespaced && k.IsStored()
	}
	for _, d := range s.definitions { // its mount may have gone with an older schema
		used[d.Kinds[0].StoredAs] = d.Kinds[0].Namespaced
	}
	maps.DeleteFunc(used, func(_ schema.GroupVersionResource, hasContent bool) bool { return !hasContent })
	return slices.SortedFunc(maps.Keys(used), func(a, b schema.GroupVersionResource) int { return strings.Compare(a.String(), b.String()) })
}

func (s *Server) refsIn(resource schema.GroupVersionResource, namespace string) (refs []collector.Ref, err error) {
	all, err := s.ReadAll(resource, namespace)
	for _, obj := range all {
		named := obj.(metav1.Object)
		refs = append(refs, collector.Ref{Resource: resource, Namespace: named.GetNamespace(), Name: named.GetName()})
	}
	return refs, err
}
