package builtin

// shortNames are those of kube-apiserver's discovery, by plural.
var shortNames = map[string][]string{
	"certificatesigningrequests": {"csr"},
	"componentstatuses":          {"cs"},
	"configmaps":                 {"cm"},
	"cronjobs":                   {"cj"},
	"customresourcedefinitions":  {"crd", "crds"},
	"daemonsets":                 {"ds"},
	"deployments":                {"deploy"},
	"endpoints":                  {"ep"},
	"events":                     {"ev"},
	"horizontalpodautoscalers":   {"hpa"},
	"ingresses":                  {"ing"},
	"ipaddresses":                {"ip"},
	"limitranges":                {"limits"},
	"namespaces":                 {"ns"},
	"networkpolicies":            {"netpol"},
	"nodes":                      {"no"},
	"persistentvolumeclaims":     {"pvc"},
	"persistentvolumes":          {"pv"},
	"poddisruptionbudgets":       {"pdb"},
	"pods":                       {"po"},
	"priorityclasses":            {"pc"},
	"replicasets":                {"rs"},
	"replicationcontrollers":     {"rc"},
	"resourcequotas":             {"quota"},
	"serviceaccounts":            {"sa"},
	"services":                   {"svc"},
	"statefulsets":               {"sts"},
	"storageclasses":             {"sc"},
	"volumeattributesclasses":    {"vac"},
}

// categories are those of kube-apiserver's discovery, with their plurals.
var categories = map[string][]string{
	"all": {
		"pods", "replicationcontrollers", "services", "daemonsets", "deployments", "replicasets", "statefulsets",
		"horizontalpodautoscalers", "cronjobs", "jobs",
	},
	"api-extensions": {
		"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "mutatingwebhookconfigurations", "validatingadmissionpolicies",
		"validatingadmissionpolicybindings", "validatingwebhookconfigurations", "customresourcedefinitions", "apiservices",
	},
}

// PluralsIn returns the built-in resources of a category, such as "all". The caller must not alter them.
func PluralsIn(category string) []string {
	return categories[category]
}
