// Package controllertest is a controller-runtime reconciler with a CRD, an owned
// object and a finalizer. Its tests are the point: they show how to use store/fake.
package controllertest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// Site is a web page at a host name. crd.yaml defines it.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   SiteSpec   `json:"spec"`
	Status SiteStatus `json:"status,omitzero"`
}

// SiteSpec is what a user asks for.
type SiteSpec struct {
	Host string `json:"host"`
	Page string `json:"page,omitempty"`
}

// SiteStatus is what the reconciler has done.
type SiteStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// SiteList is a list of Sites.
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Site `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (s *Site) DeepCopyObject() runtime.Object {
	return &Site{s.TypeMeta, *s.DeepCopy(), s.Spec, s.Status}
}

// DeepCopyObject implements runtime.Object.
func (l *SiteList) DeepCopyObject() runtime.Object {
	copied := &SiteList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopyObject().(*Site))
	}
	return copied
}

// NewScheme returns one with Site and the built-in kinds.
func NewScheme() *runtime.Scheme {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	utilruntime.Must(clientscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(version, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
