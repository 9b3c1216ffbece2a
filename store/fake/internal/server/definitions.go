package server

import (
	"slices"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/fake/internal/collector"
	"github.com/logbook/logbook/store/fake/internal/kinds"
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
	d, terminating, err := s.reloadDefinition(name)
	if err != nil || !terminating {
		return err
	}

	m, err := s.mount(d.Kinds[0])
	if err != nil {
		return err
	}
	instances, err := m.refsIn(metav1.NamespaceAll)
	if err != nil {
		return err
	}
	for _, ref := range instances {
		if err := (internalClient{s}).Delete(ref, nil, metav1.DeletePropagationBackground); err != nil {
			return err
		}
	}
	return s.finalizeDefinition(m)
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
	d, err = kinds.Define(&crd.Spec)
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
	if d == nil {
		s.setDefinitions(others) // its watches stay, to deliver the last deletions
		return
	}
	s.setDefinitions(append(others, d))
	for k, m := range s.mounts {
		if storageResource(k) == storageResource(d.Kinds[0]) && !slices.Contains(d.Kinds, k) {
			m.registry.Destroy() // so that its watchers come back for the new schema
			delete(s.mounts, k)
		}
	}
}

func definitionName(k *kinds.Kind) string {
	return k.Resource().GroupResource().String()
}

func (s *Server) isTerminating(k *kinds.Kind) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.terminating[definitionName(k)]
}

// finalizeDefinition removes the finalizer of a terminating CRD if m, one of its kinds, has no objects left.
func (s *Server) finalizeDefinition(m *mount) error {
	if !s.isTerminating(m.kind) {
		return nil
	}
	if stats, err := m.registry.Storage.Stats(inNamespace("")); err != nil || stats.ObjectCount > 0 {
		return err
	}
	ref := collector.Ref{Resource: definitionsResource, Name: definitionName(m.kind)}
	if crd, err := (internalClient{s}).Get(ref); crd == nil || !slices.Contains(crd.GetFinalizers(), crdv1.CustomResourceCleanupFinalizer) {
		return err // an update that changes nothing would lead back here
	}
	return internalClient{s}.Modify(ref, func(crd metav1.Object) { collector.RemoveFinalizer(crd, crdv1.CustomResourceCleanupFinalizer) })
}
