package controlplane

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	validatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	webhookinitializer "k8s.io/apiserver/pkg/admission/plugin/webhook/initializer"
	mutatingwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	validatingwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	controlplaneadmission "k8s.io/kubernetes/pkg/controlplane/apiserver/admission"
	"k8s.io/kubernetes/pkg/kubeapiserver/admission/exclusion"
	"k8s.io/kubernetes/pkg/kubeapiserver/options"
	quotainstall "k8s.io/kubernetes/pkg/quota/v1/install"
	"k8s.io/kubernetes/plugin/pkg/admission/serviceaccount"

	"github.com/logbook/logbook/store/internal/cluster/server"
)

var registeredPlugins = sync.OnceValue(func() *admission.Plugins { return options.NewAdmissionOptions().GenericAdmission.Plugins })

// defaultPlugins are in order. As in envtest, nothing would make the service accounts that the one left out asks for.
var defaultPlugins = sync.OnceValue(func() []string {
	return slices.DeleteFunc(slices.Clone(options.AllOrderedPlugins), options.DefaultOffAdmissionPlugins().Insert(serviceaccount.PluginName).Has)
})

// configuredPlugin is one that is slow to make, has goroutines or keeps a cache.
type configuredPlugin struct {
	idleWithout schema.GroupResource   // it is left out until there has been such an object
	caches      []schema.GroupResource // it is made anew after each write of these
}

var configuredPlugins = map[string]configuredPlugin{
	mutatingwebhook.PluginName:   webhookPlugin("mutatingwebhookconfigurations"),
	validatingwebhook.PluginName: webhookPlugin("validatingwebhookconfigurations"),
	mutatingpolicy.PluginName:    policyPlugin("mutatingadmissionpolicies", "mutatingadmissionpolicybindings"),
	validatingpolicy.PluginName:  policyPlugin("validatingadmissionpolicies", "validatingadmissionpolicybindings"),
	resourcequota.PluginName:     {corev1.Resource("resourcequotas"), []schema.GroupResource{resourcev1.Resource("deviceclasses")}},
}

func webhookPlugin(configurations string) configuredPlugin {
	resource := admissionregistrationv1.Resource(configurations)
	return configuredPlugin{resource, []schema.GroupResource{resource}}
}

func policyPlugin(policies, bindings string) configuredPlugin {
	bound := admissionregistrationv1.Resource(bindings)
	return configuredPlugin{bound, []schema.GroupResource{bound, admissionregistrationv1.Resource(policies), apiextensionsv1.Resource("customresourcedefinitions")}}
}

// plugins is a cluster's admission. A change of its configuration applies from the next request on.
type plugins struct {
	server     *server.Server
	client     func() kubernetes.Interface
	informers  informers.SharedInformerFactory
	authorizer authorizer.Authorizer

	mu      sync.Mutex
	current *chain // nil before the first write
}

// chain is the plugins for one configuration.
type chain struct {
	admission.MutationInterface
	generation int
	calls      sync.WaitGroup
	stop       chan struct{}
}

func (*plugins) Handles(admission.Operation) bool {
	return true
}

func (p *plugins) Admit(ctx context.Context, request admission.Attributes, objects admission.ObjectInterfaces) error {
	return p.withChain(func(c *chain) error {
		err := c.Admit(ctx, request, objects)
		for began := time.Now(); lacksSchemas(err) && time.Since(began) < 10*time.Second; err = c.Admit(ctx, request, objects) {
			time.Sleep(time.Millisecond)
		}
		if again := request.GetReinvocationContext(); err == nil && again.ShouldReinvoke() {
			again.SetIsReinvoke()
			return c.Admit(ctx, request, objects)
		}
		return err
	})
}

// lacksSchemas reports whether the plugin of mutating policies, which has just been made, is still
// reading OpenAPI in the background. It has no other way to say so, and has called no webhook yet.
func lacksSchemas(err error) bool {
	return apierrors.IsServiceUnavailable(err) && strings.Contains(err.Error(), "There can be a delay between when CustomResourceDefinitions are created")
}

func (p *plugins) Validate(ctx context.Context, request admission.Attributes, objects admission.ObjectInterfaces) error {
	return p.withChain(func(c *chain) error {
		return c.MutationInterface.(admission.ValidationInterface).Validate(ctx, request, objects)
	})
}

func (p *plugins) withChain(call func(*chain) error) error {
	c, err := p.acquire()
	if err != nil {
		return err
	}
	defer c.calls.Done()
	return call(c)
}

func (p *plugins) acquire() (*chain, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	names, generation := p.needed()
	if p.current == nil || p.current.generation != generation {
		made, err := p.newChain(names, generation)
		if err != nil {
			return nil, err
		}
		if old := p.current; old != nil {
			go func() {
				old.calls.Wait()
				close(old.stop)
			}()
		}
		p.current = made
	}
	p.current.calls.Add(1)
	return p.current, nil
}

// needed returns the plugins that can have an effect, and a number that grows whenever one must be made anew.
func (p *plugins) needed() (names []string, generation int) {
	for _, name := range defaultPlugins() {
		configured, found := configuredPlugins[name]
		if found && p.server.Writes(configured.idleWithout) == 0 {
			continue
		}
		names, generation = append(names, name), generation+1
		for _, resource := range configured.caches {
			generation += p.server.Writes(resource)
		}
	}
	return names, generation
}

func (p *plugins) newChain(names []string, generation int) (_ *chain, err error) {
	c := &chain{generation: generation, stop: make(chan struct{})}
	defer func() {
		if err != nil {
			close(c.stop)
		}
	}()
	var quotas quota.Configuration
	if slices.Contains(names, resourcequota.PluginName) {
		quotas, err = quotainstall.NewQuotaConfigurationForAdmission(p.informers, defaultResources())
		if err != nil {
			return nil, err
		}
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(p.client().Discovery()))
	initializers := admission.PluginInitializers{
		initializer.New(p.client(), dynamic.NewForConfigOrDie(p.server.Loopback()), p.informers, p.authorizer,
			feature.DefaultFeatureGate, compatibility.DefaultBuildEffectiveVersion(), c.stop, mapper),
		webhookinitializer.NewPluginInitializer(p.server.Webhooks().WrapResolver, p.server.Webhooks()),
		controlplaneadmission.NewPluginInitializer(quotas, exclusion.Excluded()),
	}
	made := make([]admission.Interface, len(names))
	for i, name := range names {
		made[i], err = registeredPlugins().InitPlugin(name, nil, initializers)
		if err != nil {
			return nil, err
		}
	}
	c.MutationInterface = admission.NewChainHandler(made...)
	return c, nil
}

// Close is called when no request is under way.
func (p *plugins) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		close(p.current.stop)
		p.current = nil
	}
}
