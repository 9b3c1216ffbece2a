package server

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

// mount is a kind as one server serves it: its rules, and its storages on that server's store.
type mount struct {
	*kinds.Rules
	server   *Server
	kind     *kinds.Kind
	storages map[string]rest.Storage // by subresource

	// registry is nil for a kind that is not stored, or is the control plane's.
	registry *registry.Store
	// extraField reports whether a selector can name a field that the rules do not have. It may be nil.
	extraField func(string) bool
}

// errStaleKind says that a CRD has changed since its kind was looked up.
var errStaleKind = errors.New("the kind is no longer served as it was")

func (s *Server) mount(k *kinds.Kind) (*mount, error) {
	s.mu.RLock()
	m := s.mounts[k]
	s.mu.RUnlock()
	if m != nil {
		return m, nil
	}
	rules, err := k.Rules()
	m = &mount{Rules: rules, server: s, kind: k}
	if err == nil && k.Upstream {
		m.storages, err = s.controlPlane.Storages(k)
	}
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.mounts[k] != nil:
		return s.mounts[k], nil
	case k.Custom && s.custom.ByResource[k.Resource()] != k:
		return nil, errStaleKind
	case !k.Upstream:
		if err := m.openOwnStorages(); err != nil {
			return nil, err
		}
	}
	s.mounts[k] = m
	return m, nil
}

func (s *Server) mountBuiltin(resource schema.GroupVersionResource) (*mount, error) {
	return s.mount(s.builtin.ByResource[resource])
}

// scope returns the one that all servers share, or a copy with this server's parts.
func (m *mount) scope(subresource string) *handlers.RequestScope {
	shared := m.Endpoints[subresource].Scope
	if m.extraField == nil && m.server.controlPlane == nil {
		return shared
	}
	scope := *shared
	if m.extraField != nil {
		scope.Convertor = extraFieldConvertor{scope.Convertor, m.extraField}
	} else {
		scope.Authorizer, scope.EquivalentResourceMapper = m.server.controlPlane.Authorizer(), equivalents{m.server}
	}
	return &scope
}

type extraFieldConvertor struct {
	runtime.ObjectConvertor
	has func(string) bool
}

func (c extraFieldConvertor) ConvertFieldLabel(kind schema.GroupVersionKind, label, value string) (string, string, error) {
	if c.has(label) {
		return label, value, nil
	}
	return c.ObjectConvertor.ConvertFieldLabel(kind, label, value)
}

// external returns as a client would get it an object from the kind's storage, which may be of an internal type.
func (m *mount) external(obj runtime.Object) (runtime.Object, error) {
	if !m.kind.Upstream {
		return obj, nil
	}
	scope := m.Endpoints[""].Scope
	return scope.Convertor.ConvertToVersion(obj, scope.Kind.GroupVersion())
}

// internal is the reverse of external.
func (m *mount) internal(obj runtime.Object) (runtime.Object, error) {
	if !m.kind.Upstream {
		return obj, nil
	}
	scope := m.Endpoints[""].Scope
	return scope.Convertor.ConvertToVersion(obj, scope.HubGroupVersion)
}

// edit lets change alter an object from the kind's storage, in its external form.
func (m *mount) edit(obj runtime.Object, change func(runtime.Object) error) (runtime.Object, error) {
	obj, err := m.external(obj)
	if err == nil {
		err = change(obj)
	}
	if err != nil {
		return nil, err
	}
	return m.internal(obj)
}
