package etcd

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

func TestImportedResourcesHaveTheirRealNames(t *testing.T) {
	for prefix, want := range map[string]catalogue.Description{
		"/registry/minions/":             {Resource: "nodes", Kind: "Node"},
		"/registry/services/specs/":      {Resource: "services", Kind: "Service", Namespaced: true},
		"/registry/services/endpoints/":  {Resource: "endpoints", Kind: "Endpoints", Namespaced: true},
		"/registry/controllers/":         {Resource: "replicationcontrollers", Kind: "ReplicationController", Namespaced: true},
		"/registry/ingress/":             {Group: "networking.k8s.io", Resource: "ingresses", Kind: "Ingress", Namespaced: true},
		"/registry/example.com/minions/": {Group: "example.com", Resource: "minions", Kind: "Minion"},
	} {
		key, namespace := prefix+"a", ""
		if want.Namespaced {
			key, namespace = prefix+"ns/a", "ns"
		}
		value := fmt.Appendf(nil, `{"apiVersion":"%s/v1","kind":%q,"metadata":{"namespace":%q,"name":"a"}}`, want.Group, want.Kind, namespace)
		assert.Equal(t, []record.Meta{catalogue.Entry(prefix, want)}, describe([]*record.Record{{Key: key, Value: value}}))
	}
}
