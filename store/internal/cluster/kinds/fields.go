package kinds

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

func fieldsOf[T runtime.Object](read func(T) fields.Set) func(runtime.Object) fields.Set {
	return func(obj runtime.Object) fields.Set { return read(obj.(T)) }
}

// fieldsByKind is what a selector can name beyond the name and the namespace.
// Events have theirs from package series.
var fieldsByKind = map[schema.GroupVersionKind]func(runtime.Object) fields.Set{
	corev1.SchemeGroupVersion.WithKind("Pod"): fieldsOf(func(p *corev1.Pod) fields.Set {
		return fields.Set{
			"spec.nodeName":            p.Spec.NodeName,
			"spec.host":                p.Spec.NodeName,
			"status.podIPs":            "", // kube-apiserver takes the name, and gives no Pod a value
			"spec.restartPolicy":       string(p.Spec.RestartPolicy),
			"spec.schedulerName":       p.Spec.SchedulerName,
			"spec.serviceAccountName":  p.Spec.ServiceAccountName,
			"spec.hostNetwork":         fmt.Sprint(p.Spec.HostNetwork),
			"status.phase":             string(p.Status.Phase),
			"status.podIP":             p.Status.PodIP,
			"status.nominatedNodeName": p.Status.NominatedNodeName,
		}
	}),
	corev1.SchemeGroupVersion.WithKind("Namespace"): fieldsOf(func(n *corev1.Namespace) fields.Set {
		return fields.Set{"status.phase": string(n.Status.Phase)}
	}),
	corev1.SchemeGroupVersion.WithKind("Node"): fieldsOf(func(n *corev1.Node) fields.Set {
		return fields.Set{"spec.unschedulable": fmt.Sprint(n.Spec.Unschedulable)}
	}),
	corev1.SchemeGroupVersion.WithKind("ReplicationController"): fieldsOf(func(c *corev1.ReplicationController) fields.Set {
		return fields.Set{"status.replicas": fmt.Sprint(c.Status.Replicas)}
	}),
	corev1.SchemeGroupVersion.WithKind("Secret"): fieldsOf(func(s *corev1.Secret) fields.Set {
		return fields.Set{"type": string(s.Type)}
	}),
	corev1.SchemeGroupVersion.WithKind("Service"): fieldsOf(func(s *corev1.Service) fields.Set {
		return fields.Set{"spec.clusterIP": s.Spec.ClusterIP, "spec.type": string(s.Spec.Type)}
	}),
	batchv1.SchemeGroupVersion.WithKind("Job"): fieldsOf(func(j *batchv1.Job) fields.Set {
		return fields.Set{"status.successful": fmt.Sprint(j.Status.Succeeded)}
	}),
	certificatesv1.SchemeGroupVersion.WithKind("CertificateSigningRequest"): fieldsOf(func(r *certificatesv1.CertificateSigningRequest) fields.Set {
		return fields.Set{"spec.signerName": r.Spec.SignerName}
	}),
	resourcev1.SchemeGroupVersion.WithKind("ResourceSlice"): fieldsOf(func(s *resourcev1.ResourceSlice) fields.Set {
		return fields.Set{"spec.driver": s.Spec.Driver, "spec.nodeName": ptr.Deref(s.Spec.NodeName, "")}
	}),
}

// The resources that package series stores.
var (
	CoreEvents = corev1.SchemeGroupVersion.WithResource("events")
	V1Events   = eventsv1.SchemeGroupVersion.WithResource("events")
)
