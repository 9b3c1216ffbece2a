package server

import (
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/kube/builtin"
)

// ServeAPIServices adds that resource, with no schema. Its objects are stored, and route no request.
func (s *Server) ServeAPIServices() error {
	r := builtin.APIService
	spec := &crdv1.CustomResourceDefinitionSpec{
		Group: r.Group, Scope: crdv1.ClusterScoped, Names: crdv1.CustomResourceDefinitionNames{Kind: r.Kind, Plural: r.Name},
		Versions: []crdv1.CustomResourceDefinitionVersion{{
			Name: r.Version, Served: true, Storage: true,
			Schema:       &crdv1.CustomResourceValidation{OpenAPIV3Schema: &crdv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			Subresources: &crdv1.CustomResourceSubresources{Status: &crdv1.CustomResourceSubresourceStatus{}},
		}},
	}
	crdv1.SetDefaults_CustomResourceDefinitionSpec(spec)
	d, err := kinds.Define(spec, kinds.Conversion{})
	if err == nil {
		s.install(d.Name, d, false)
	}
	return err
}
