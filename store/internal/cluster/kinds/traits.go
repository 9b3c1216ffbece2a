package kinds

import (
	"context"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// traits is how a built-in kind differs from the default rules. The tests in
// store/integration check the table against what a real kube-apiserver does.
type traits struct {
	flags
	categories string
	checkName  validation.ValidateNameFunc // nil for a DNS subdomain

	// The functions may be nil. For a creation, old is nil.
	fields   func(runtime.Object) fields.Set
	prepare  func(obj, old runtime.Object, subresource string)
	validate func(ctx context.Context, obj, old runtime.Object) field.ErrorList

	validateStatus func(runtime.Object) field.ErrorList
}

type flags uint

const (
	startsGeneration    flags = 1 << iota // a new object has generation 1
	countsGeneration                      // each change of the spec raises it
	annotationsAreSpec                    // a change of them is a new generation
	labelsAreSpec                         // likewise
	statusKeepsLabels                     // a write of the status cannot change them
	statusKeepsMetadata                   // likewise
	createsOnUpdate
	createsStatus
	needsResourceVersion // an update must give a resourceVersion
	returnsDeleted
	orphansByDefault
	allowsBareFinalizer // a finalizer's name needs no slash

	hasGeneration = startsGeneration | countsGeneration
)

func (f flags) has(flag flags) bool {
	return f&flag != 0
}

// traitsOf gives the old versions of a kind, even in an old group, the traits of the current one.
func traitsOf(k *Kind) traits {
	t, known := traitsByResource[k.Name]
	if !known { // an alpha or beta kind; new kinds are all alike
		t.flags = hasGeneration | needsResourceVersion
	}
	if k.Resource() == V1Events {
		t.flags &^= allowsBareFinalizer
	}
	t.fields = fieldsByKind[k.GroupVersionKind()]
	return t
}

// anyName leaves names to the registry, which wants only that they fit in a path.
func anyName(string, bool) []string {
	return nil
}

var traitsByResource = map[string]traits{
	"componentstatuses":      {},
	"configmaps":             {validate: validateConfigMap},
	"endpoints":              {flags: createsOnUpdate},
	"events":                 {flags: createsOnUpdate | allowsBareFinalizer, checkName: anyName},
	"limitranges":            {flags: createsOnUpdate},
	"namespaces":             {flags: returnsDeleted, checkName: validation.ValidateNamespaceName, prepare: prepareNamespace, validate: validateNamespace, validateStatus: validatePhase},
	"nodes":                  {flags: createsStatus},
	"persistentvolumeclaims": {flags: returnsDeleted, prepare: setPendingPhase},
	"persistentvolumes":      {flags: returnsDeleted, prepare: setPendingPhase},
	"pods":                   {flags: hasGeneration | returnsDeleted, categories: "all", prepare: preparePod},
	"podtemplates":           {flags: hasGeneration | returnsDeleted},
	"replicationcontrollers": {flags: hasGeneration | orphansByDefault, categories: "all"},
	"resourcequotas":         {flags: returnsDeleted},
	"secrets":                {validate: validateSecret},
	"serviceaccounts":        {flags: returnsDeleted},
	"services":               {flags: createsOnUpdate | returnsDeleted, categories: "all", checkName: validation.NameIsDNS1035Label},

	"controllerrevisions":      {},
	"daemonsets":               {flags: hasGeneration, categories: "all"},
	"deployments":              {flags: hasGeneration | annotationsAreSpec | statusKeepsLabels, categories: "all"},
	"replicasets":              {flags: hasGeneration, categories: "all"},
	"statefulsets":             {flags: hasGeneration, categories: "all", checkName: validation.NameIsDNSLabel},
	"cronjobs":                 {flags: hasGeneration, categories: "all", checkName: validateCronJobName},
	"jobs":                     {flags: hasGeneration | orphansByDefault, categories: "all"},
	"horizontalpodautoscalers": {categories: "all"},
	"poddisruptionbudgets":     {flags: hasGeneration | needsResourceVersion | allowsBareFinalizer, checkName: anyName},

	"endpointslices":  {flags: hasGeneration | labelsAreSpec},
	"ingressclasses":  {flags: hasGeneration},
	"ingresses":       {flags: hasGeneration},
	"ipaddresses":     {checkName: validateIPAddressName},
	"networkpolicies": {flags: hasGeneration},
	"servicecidrs":    {flags: statusKeepsMetadata},

	"clusterrolebindings": {flags: createsOnUpdate, checkName: anyName},
	"clusterroles":        {flags: createsOnUpdate, checkName: anyName},
	"rolebindings":        {flags: createsOnUpdate, checkName: anyName},
	"roles":               {flags: createsOnUpdate, checkName: anyName},

	"csidrivers":              {flags: countsGeneration | needsResourceVersion | returnsDeleted},
	"csinodes":                {flags: needsResourceVersion | returnsDeleted},
	"csistoragecapacities":    {flags: needsResourceVersion},
	"storageclasses":          {flags: returnsDeleted},
	"volumeattachments":       {flags: statusKeepsMetadata | needsResourceVersion | returnsDeleted},
	"volumeattributesclasses": {flags: returnsDeleted},

	"deviceclasses":          {flags: hasGeneration | returnsDeleted},
	"resourceclaims":         {flags: statusKeepsMetadata | returnsDeleted},
	"resourceclaimtemplates": {flags: returnsDeleted},
	"resourceslices":         {flags: hasGeneration | returnsDeleted},

	"mutatingwebhookconfigurations":     {flags: hasGeneration | needsResourceVersion | allowsBareFinalizer, categories: "api-extensions"},
	"validatingadmissionpolicies":       {flags: statusKeepsMetadata | hasGeneration | needsResourceVersion | allowsBareFinalizer, categories: "api-extensions"},
	"validatingadmissionpolicybindings": {flags: hasGeneration | needsResourceVersion | allowsBareFinalizer, categories: "api-extensions"},
	"validatingwebhookconfigurations":   {flags: hasGeneration | needsResourceVersion | allowsBareFinalizer, categories: "api-extensions"},
	"customresourcedefinitions": {
		flags: hasGeneration | needsResourceVersion | allowsBareFinalizer, categories: "api-extensions",
		prepare: establishDefinition, validate: validateDefinition,
	},

	"certificatesigningrequests":  {checkName: anyName},
	"clustertrustbundles":         {flags: needsResourceVersion, checkName: anyName}, // the name begins with its signer's
	"flowschemas":                 {flags: statusKeepsMetadata | hasGeneration},
	"leases":                      {flags: createsOnUpdate | needsResourceVersion | allowsBareFinalizer},
	"priorityclasses":             {flags: startsGeneration},
	"prioritylevelconfigurations": {flags: statusKeepsMetadata | hasGeneration},
	"runtimeclasses":              {flags: createsOnUpdate | needsResourceVersion | allowsBareFinalizer},
}
