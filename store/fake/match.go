package fake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/logbook/logbook/store/internal/cluster/server"
)

// Match selects requests for objects, and never discovery requests. An empty field
// matches anything, so the zero Match selects them all.
type Match struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	// An apply is a patch.
	Verb string
	// Group is the API group, such as "apps".
	Group string
	// Resource is as in RBAC: "pods" matches no subresource, and "pods/status" only that one.
	Resource string

	Namespace, Name string
	// UserAgent tells clients apart. Set it on the config of the one under test.
	UserAgent string
}

var verbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}

// checkMatch reports a Match that no request can satisfy, as a test with it could pass by mistake.
func (c *Cluster) checkMatch(m Match) {
	if m.Verb != "" && !slices.Contains(verbs, m.Verb) {
		c.reportMisuse(fmt.Errorf("fake.Match has the verb %q, which is none of %s", m.Verb, strings.Join(verbs, ", ")))
	}
	if m.Resource != strings.ToLower(m.Resource) || strings.Contains(m.Resource, ".") {
		c.reportMisuse(fmt.Errorf(`fake.Match has the resource %q, and needs a lower-case plural with no group, such as "pods"`, m.Resource))
	}
}

func (m Match) matches(logged *loggedRequest) bool {
	allows := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return allows(m.Verb, logged.info.Verb) && allows(m.Group, logged.info.APIGroup) && allows(m.Resource, logged.resource()) &&
		allows(m.Namespace, server.NamespaceOf(logged.info)) && allows(m.UserAgent, logged.userAgent) && (m.Name == "" || m.Name == logged.name())
}
