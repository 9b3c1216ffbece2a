package controlplane

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	flowcontrol "k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	schedulingv1 "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

// bootstrap creates the objects of a kind that kube-apiserver would have made at its start.
func bootstrap(k *kinds.Kind, storage rest.Storage) error {
	for _, obj := range initialObjects()[k.Name] {
		obj = obj.DeepCopyObject()
		legacyscheme.Scheme.Default(obj)
		obj, err := legacyscheme.Scheme.UnsafeConvertToVersion(obj, runtime.InternalGroupVersioner)
		if err == nil {
			ctx := server.BootstrapContext(k, obj.(metav1.Object).GetNamespace())
			_, err = storage.(rest.Creater).Create(ctx, obj, rest.ValidateAllObjectFunc, &metav1.CreateOptions{})
		}
		if err != nil {
			return fmt.Errorf("creating the %s of a new cluster: %w", k.Name, err)
		}
	}
	return nil
}

// initialObjects are by resource.
var initialObjects = sync.OnceValue(func() map[string][]runtime.Object {
	all := map[string][]runtime.Object{
		"priorityclasses":             asObjects(schedulingv1.SystemPriorityClasses()),
		"flowschemas":                 asObjects(slices.Concat(flowcontrol.MandatoryFlowSchemas, flowcontrol.SuggestedFlowSchemas)),
		"prioritylevelconfigurations": asObjects(slices.Concat(flowcontrol.MandatoryPriorityLevelConfigurations, flowcontrol.SuggestedPriorityLevelConfigurations)),
		"clusterroles":                asObjects(pointers(slices.Concat(bootstrappolicy.ClusterRoles(), bootstrappolicy.ControllerRoles()))),
		"clusterrolebindings":         asObjects(pointers(slices.Concat(bootstrappolicy.ClusterRoleBindings(), bootstrappolicy.ControllerRoleBindings()))),
		"roles":                       asObjects(pointers(inOrder(bootstrappolicy.NamespaceRoles()))),
		"rolebindings":                asObjects(pointers(inOrder(bootstrappolicy.NamespaceRoleBindings()))),
	}
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		all["namespaces"] = append(all["namespaces"], &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	maps.Copy(all, kubernetesService())
	return all
})

// kubernetesService leads nowhere: its endpoint is an address that is reserved for documentation.
func kubernetesService() map[string][]runtime.Object {
	const name, portName, port, address = "kubernetes", "https", 6443, "192.0.2.1"
	labeled := func(labels map[string]string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: labels}
	}
	return map[string][]runtime.Object{
		"services": {&corev1.Service{
			ObjectMeta: labeled(map[string]string{"component": "apiserver", "provider": name}),
			Spec:       corev1.ServiceSpec{ClusterIP: "10.0.0.1", Ports: []corev1.ServicePort{{Name: portName, Port: 443, TargetPort: intstr.FromInt32(port)}}},
		}},
		"endpoints": {&corev1.Endpoints{ //nolint:staticcheck // kube-apiserver still makes it
			ObjectMeta: labeled(map[string]string{discoveryv1.LabelSkipMirror: "true"}),
			Subsets:    []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: address}}, Ports: []corev1.EndpointPort{{Name: portName, Port: port}}}}, //nolint:staticcheck // likewise
		}},
		"endpointslices": {&discoveryv1.EndpointSlice{
			ObjectMeta: labeled(map[string]string{discoveryv1.LabelServiceName: name}), AddressType: discoveryv1.AddressTypeIPv4,
			Endpoints: []discoveryv1.Endpoint{{Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
			Ports:     []discoveryv1.EndpointPort{{Name: new(portName), Port: new(int32(port))}},
		}},
		"servicecidrs": {&networkingv1.ServiceCIDR{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: networkingv1.ServiceCIDRSpec{CIDRs: []string{serviceRange.String()}}}},
	}
}

func inOrder[T any](byNamespace map[string][]T) (all []T) {
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		all = append(all, byNamespace[namespace]...)
	}
	return all
}

func pointers[T any](values []T) (all []*T) {
	for i := range values {
		all = append(all, &values[i])
	}
	return all
}

func asObjects[T runtime.Object](typed []T) (all []runtime.Object) {
	for _, obj := range typed {
		all = append(all, obj)
	}
	return all
}
