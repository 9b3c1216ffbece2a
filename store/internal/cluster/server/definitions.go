package server

import (
	"context"
	"slices"
	"time"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/cluster/collector"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

var definitionsResource = crdv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// setDefinitions is called with mu held.
func (s *Server) setDefinitions(definitions []*kinds.Definition) {
	var all []*kinds.Kind
	for _, d := range definitions {
		all = append(all, d.Kinds...)
	}
	s.definitions, s.custom = definitions, kinds.NewSet(all)
}

// syncDefinition updates what is served after a write of a CRD. If the CRD is
// terminating, it deletes its objects.
func (s *Server) syncDefinition(name string) error {
	if err := s.establish(name); err != nil {
		return err
	}
	d, terminating, err := s.reloadDefinition(name)
	if err != nil || !terminating {
		return err
	}
	stored := d.Kinds[0]
	instances, err := s.refsIn(stored.StoredAs, metav1.NamespaceAll)
	if err != nil {
		return err
	}
	for _, ref := range instances {
		if err := (internalClient{s}).Delete(ref, nil, metav1.DeletePropagationBackground); err != nil {
			return err
		}
	}
	return s.withEndpoint(collector.Ref{Resource: stored.StoredAs}, "", func(_ context.Context, e endpoint) error {
		return s.finalizeDefinition(stored, e.registry.Storage.Storage)
	})
}

// establish writes the status of a CRD that the control plane's registry has stored. Our own registry does that in the write.
func (s *Server) establish(name string) error {
	if s.controlPlane == nil {
		return nil
	}
	obj, err := s.Read(definitionsResource, "", name)
	crd, exists := obj.(*crdv1.CustomResourceDefinition)
	if !exists || equality.Semantic.DeepEqual(crd.Status.AcceptedNames, crd.Spec.Names) {
		return err
	}
	return internalClient{s}.update(collector.Ref{Resource: definitionsResource, Name: name}, "status", func(obj runtime.Object) error {
		kinds.Establish(obj.(*crdv1.CustomResourceDefinition))
		return nil
	})
}

// reloadDefinition reads the CRD again under a lock, so that of racing writes the last is served.
func (s *Server) reloadDefinition(name string) (d *kinds.Definition, terminating bool, err error) {
	s.definitionSync.Lock()
	defer s.definitionSync.Unlock()
	d, terminating, err = s.readDefinition(name)
	if err == nil {
		s.install(name, d, terminating)
	}
	return d, terminating, err
}

// readDefinition returns nil for a CRD that does not exist.
func (s *Server) readDefinition(name string) (d *kinds.Definition, terminating bool, err error) {
	obj, err := internalClient{s}.Get(collector.Ref{Resource: definitionsResource, Name: name})
	crd, exists := obj.(*crdv1.CustomResourceDefinition)
	if !exists {
		return nil, false, err
	}
	d, err = kinds.Define(&crd.Spec, s.config.Conversion)
	return d, crd.DeletionTimestamp != nil, err
}

// install replaces the definition of that name with d, or removes it if d is nil.
// It also removes a definition of the same kind that was implied by a scheme.
func (s *Server) install(name string, d *kinds.Definition, terminating bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terminating[name] = terminating
	others := slices.DeleteFunc(slices.Clone(s.definitions), func(old *kinds.Definition) bool {
		return old.Name == name ||
			d != nil && slices.Contains(s.config.Implied, old) && old.Kinds[0].GroupVersionKind().GroupKind() == d.Kinds[0].GroupVersionKind().GroupKind()
	})
	if d != nil {
		others = append(others, d)
	}
	s.setDefinitions(others)
	for k, m := range s.mounts {
		if !k.Custom || s.custom.ByResource[k.Resource()] == k {
			continue
		}
		delete(s.mounts, k)
		if d == nil {
			s.destroySoon(m)
		} else {
			m.registry.Destroy() // so that its watchers come back for the new schema
		}
	}
}

// destroySoon ends the watches of a CRD that is gone, once they have had time to deliver the last deletions. kube-apiserver waits too.
func (s *Server) destroySoon(m *mount) {
	_, _ = s.tasks.Go(context.Background(), func(ctx context.Context) { // it fails only if the server is closed
		select {
		case <-time.After(time.Second): // not on the cluster's clock, which may never advance
			m.registry.Destroy()
		case <-ctx.Done():
		}
	})
}

func definitionName(k *kinds.Kind) string {
	return k.Resource().GroupResource().String()
}

func (s *Server) isTerminating(k *kinds.Kind) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.terminating[definitionName(k)]
}

// finalizeDefinition removes the finalizer of a terminating CRD if k, one of its kinds, has no objects left.
func (s *Server) finalizeDefinition(k *kinds.Kind, objects storage.Interface) error {
	if !s.isTerminating(k) {
		return nil
	}
	if stats, err := objects.Stats(context.Background()); err != nil || stats.ObjectCount > 0 {
		return err
	}
	ref := collector.Ref{Resource: definitionsResource, Name: definitionName(k)}
	if crd, err := (internalClient{s}).Get(ref); crd == nil || !slices.Contains(crd.GetFinalizers(), crdv1.CustomResourceCleanupFinalizer) {
		return err // an update that changes nothing would lead back here
	}
	return internalClient{s}.Modify(ref, func(crd metav1.Object) { collector.RemoveFinalizer(crd, crdv1.CustomResourceCleanupFinalizer) })
}
