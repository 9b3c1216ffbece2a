package builtin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/logbook/logbook/store/internal/kube/builtin"
)

func TestGuessPlural(t *testing.T) {
	for kind, want := range map[string]string{
		"Widget": "widgets", "Gateway": "gateways", "APIKey": "apikeys", "Policy": "policies", "GatewayClass": "gatewayclasses",
		"Sandbox": "sandboxes", "Elasticsearch": "elasticsearches", "Mesh": "meshes", "Endpoints": "endpoints", "": "",
	} {
		assert.Equal(t, want, builtin.GuessPlural(kind))
	}
}
