// Package etcdkeys knows where kube-apiserver keeps its resources on etcd.
package etcdkeys

type folder struct {
	name, kind string
}

// irregular has the resources that kube-apiserver keeps under another name than their plural.
var irregular = map[folder]string{
	{"controllers", "ReplicationController"}:   "replicationcontrollers",
	{"ingress", "Ingress"}:                     "ingresses",
	{"minions", "Node"}:                        "nodes",
	{"podsecuritypolicy", "PodSecurityPolicy"}: "podsecuritypolicies",
	{"specs", "Service"}:                       "services",
}

// Plural returns the name of the resource whose objects are of the kind, and
// whose key prefix ends in lastSegment.
func Plural(lastSegment, kind string) string {
	if plural, ok := irregular[folder{lastSegment, kind}]; ok {
		return plural
	}
	return lastSegment
}
