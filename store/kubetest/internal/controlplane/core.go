package controlplane

import (
	"context"
	"net"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/core"
	kubeletclient "k8s.io/kubernetes/pkg/kubelet/client"
	"k8s.io/kubernetes/pkg/registry/core/componentstatus"
	configmapstore "k8s.io/kubernetes/pkg/registry/core/configmap/storage"
	endpointstore "k8s.io/kubernetes/pkg/registry/core/endpoint/storage"
	eventstore "k8s.io/kubernetes/pkg/registry/core/event/storage"
	limitrangestore "k8s.io/kubernetes/pkg/registry/core/limitrange/storage"
	namespacestore "k8s.io/kubernetes/pkg/registry/core/namespace/storage"
	nodestore "k8s.io/kubernetes/pkg/registry/core/node/storage"
	volumestore "k8s.io/kubernetes/pkg/registry/core/persistentvolume/storage"
	claimstore "k8s.io/kubernetes/pkg/registry/core/persistentvolumeclaim/storage"
	podstore "k8s.io/kubernetes/pkg/registry/core/pod/storage"
	podtemplatestore "k8s.io/kubernetes/pkg/registry/core/podtemplate/storage"
	controllerstore "k8s.io/kubernetes/pkg/registry/core/replicationcontroller/storage"
	quotastore "k8s.io/kubernetes/pkg/registry/core/resourcequota/storage"
	secretstore "k8s.io/kubernetes/pkg/registry/core/secret/storage"
	"k8s.io/kubernetes/pkg/registry/core/service/ipallocator"
	"k8s.io/kubernetes/pkg/registry/core/service/portallocator"
	servicestore "k8s.io/kubernetes/pkg/registry/core/service/storage"
	serviceaccountstore "k8s.io/kubernetes/pkg/registry/core/serviceaccount/storage"
)

// Upstream's provider of the core group opens etcd for its node ports, so this file calls the constructors that it calls.

// serviceRange is envtest's, and nodePorts are kube-apiserver's default.
var (
	serviceRange = &net.IPNet{IP: net.IPv4(10, 0, 0, 0).To4(), Mask: net.CIDRMask(24, 32)}
	nodePorts    = utilnet.PortRange{Base: 30000, Size: 2768}
)

// byPath has storages by paths such as "pods/status".
type byPath = map[string]rest.Storage

var coreGroup = sync.OnceValue(func() genericapiserver.APIGroupInfo {
	return genericapiserver.NewDefaultAPIGroupInfo(corev1.GroupName, legacyscheme.Scheme, legacyscheme.ParameterCodec, legacyscheme.Codecs)
})

func corePart(open func(registries) (byPath, error)) *part {
	return &part{func(r registries) (genericapiserver.APIGroupInfo, error) {
		group := coreGroup()
		storages, err := open(r)
		group.VersionedResourcesStorageMap = map[string]byPath{"v1": storages}
		return group, err
	}}
}

func plainResource[S rest.Storage](name string, newREST func(generic.RESTOptionsGetter) (S, error)) *part {
	return corePart(func(r registries) (byPath, error) {
		storage, err := newREST(r.options)
		return byPath{name: storage}, err
	})
}

func resourceWithStatus[S, Status rest.Storage](name string, newREST func(generic.RESTOptionsGetter) (S, Status, error)) *part {
	return corePart(func(r registries) (byPath, error) {
		storage, status, err := newREST(r.options)
		return byPath{name: storage, name + "/status": status}, err
	})
}

var coreParts = []*part{
	plainResource("configmaps", configmapstore.NewREST),
	plainResource("endpoints", endpointstore.NewREST),
	plainResource("limitranges", limitrangestore.NewREST),
	plainResource("podtemplates", podtemplatestore.NewREST),
	plainResource("secrets", secretstore.NewREST),
	plainResource("events", func(options generic.RESTOptionsGetter) (*eventstore.REST, error) {
		return eventstore.NewREST(options, uint64(eventTTL.Seconds()))
	}),
	plainResource("componentstatuses", func(generic.RESTOptionsGetter) (*componentstatus.REST, error) {
		return componentstatus.NewStorage(func() map[string]componentstatus.Server { return nil }), nil
	}),
	resourceWithStatus("persistentvolumes", volumestore.NewREST),
	resourceWithStatus("persistentvolumeclaims", claimstore.NewREST),
	resourceWithStatus("resourcequotas", quotastore.NewREST),
	corePart(openNamespaces),
	corePart(openNodes),
	corePart(openPods),
	corePart(openReplicationControllers),
	corePart(openServiceAccounts),
	corePart(openServices),
}

func openNamespaces(r registries) (byPath, error) {
	namespaces, status, finalize, err := namespacestore.NewREST(r.options)
	return byPath{"namespaces": namespaces, "namespaces/status": status, "namespaces/finalize": finalize}, err
}

func openNodes(r registries) (byPath, error) {
	s, err := nodestore.NewStorage(r.options, kubeletclient.KubeletClientConfig{}, nil)
	if err != nil {
		return nil, err
	}
	return byPath{"nodes": s.Node, "nodes/status": s.Status, "nodes/proxy": s.Proxy}, nil
}

// openPods has the subresources that need a kubelet only for discovery: the server routes no request to them.
func openPods(r registries) (byPath, error) {
	s, err := podstore.NewStorage(r.options, nil, nil, r.client().PolicyV1(), r.access.authorizer)
	return byPath{
		"pods": s.Pod, "pods/status": s.Status, "pods/binding": s.Binding, "bindings": s.LegacyBinding, "pods/eviction": s.Eviction,
		"pods/ephemeralcontainers": s.EphemeralContainers, "pods/resize": s.Resize,
		"pods/attach": s.Attach, "pods/exec": s.Exec, "pods/log": s.Log, "pods/portforward": s.PortForward, "pods/proxy": s.Proxy,
	}, err
}

func openReplicationControllers(r registries) (byPath, error) {
	s, err := controllerstore.NewStorage(r.options)
	return byPath{"replicationcontrollers": s.Controller, "replicationcontrollers/status": s.Status, "replicationcontrollers/scale": s.Scale}, err
}

func openServiceAccounts(r registries) (byPath, error) {
	const unlimited, extendsExpiration = 0, false
	webhooks := r.client().AdmissionregistrationV1()
	s, err := serviceaccountstore.NewREST(r.options, r.access, audiences, r.access.authorizer, unlimited,
		lateGetter{r, "pods"}, lateGetter{r, "secrets"}, lateGetter{r, "nodes"},
		webhooks.ValidatingWebhookConfigurations(), webhooks.MutatingWebhookConfigurations(), extendsExpiration, unlimited)
	if err != nil {
		return nil, err
	}
	return byPath{"serviceaccounts": s, "serviceaccounts/token": s.Token}, nil
}

// lateGetter opens its resource only if a token is bound to such an object.
type lateGetter struct {
	registries registries
	resource   string
}

func (g lateGetter) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	getter, err := g.registries.getter(g.resource)
	if err != nil {
		return nil, err
	}
	return getter.Get(ctx, name, options)
}

func openServices(r registries) (byPath, error) {
	addresses, err := ipallocator.NewInMemory(serviceRange)
	if err != nil {
		return nil, err
	}
	ports, err := portallocator.NewInMemory(nodePorts)
	if err != nil {
		return nil, err
	}
	services, status, proxy, err := servicestore.NewREST(
		r.options, core.IPv4Protocol, map[core.IPFamily]ipallocator.Interface{core.IPv4Protocol: addresses}, ports, nil, nil, nil)
	return byPath{"services": services, "services/status": status, "services/proxy": proxy}, err
}
