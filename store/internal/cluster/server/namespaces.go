package server

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"github.com/logbook/logbook/store/internal/cluster/collector"
)

// namespace returns nil for one that does not exist.
func (s *Server) namespace(name string) (*corev1.Namespace, error) {
	obj, err := internalClient{s}.Get(collector.Ref{Resource: collector.Namespaces, Name: name})
	namespace, _ := obj.(*corev1.Namespace)
	return namespace, err
}

// checkNamespace lets a seed into a terminating namespace, as a seed stands for an object that was there before.
func (a admitter) checkNamespace(request admission.Attributes, isSeed bool) error {
	if !a.kind.Namespaced {
		return nil
	}
	name := request.GetNamespace()
	switch namespace, err := a.server.namespace(name); {
	case err != nil:
		return err
	case namespace == nil && a.server.config.StrictNamespaces:
		return apierrors.NewNotFound(collector.Namespaces.GroupResource(), name)
	case namespace == nil || namespace.DeletionTimestamp == nil || isSeed:
		return nil
	}
	forbidden := a.forbid(request, fmt.Errorf("unable to create new content in namespace %s because it is being terminated", name))
	forbidden.ErrStatus.Details.Causes = []metav1.StatusCause{
		{Type: corev1.NamespaceTerminatingCause, Field: "metadata.namespace", Message: fmt.Sprintf("namespace %s is being terminated", name)},
	}
	return forbidden
}

// ensureNamespace creates one that does not exist.
func (s *Server) ensureNamespace(name string) error {
	if namespace, err := s.namespace(name); namespace != nil || err != nil {
		return err
	}
	m, err := s.mountBuiltin(collector.Namespaces)
	if err != nil {
		return err
	}
	made, err := m.registry.Create(internalContext(m.kind, "", ""), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil, &metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	if err == nil {
		s.noteImplicit(collector.Ref{Resource: collector.Namespaces, Name: name}, made.(metav1.Object).GetUID())
	}
	return err
}

func checkNamespaceDeletable(name string) error {
	if slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic}, name) {
		return apierrors.NewForbidden(collector.Namespaces.GroupResource(), name, errors.New("this namespace may not be deleted"))
	}
	return nil
}
