package sample

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodOn returns a running Pod that takes about 10 KB as protobuf.
func PodOn(namespace, name, node string) *corev1.Pod {
	pod := templatePod().DeepCopy()
	pod.Namespace, pod.Name, pod.Spec.NodeName = namespace, name, node
	return pod
}

var templatePod = sync.OnceValue(func() *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			UID: uid, CreationTimestamp: moment,
			Labels:          map[string]string{"app": "checkout", "tier": "backend", "pod-template-hash": "7d9f8b6c5d"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "checkout-7d9f8b6c5d", UID: uid}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "10.1.2.3", HostIP: "10.0.0.17", StartTime: &moment},
	}
	owned := map[string]map[string]struct{}{}
	for _, name := range []string{"checkout", "proxy", "logs", "metrics"} {
		c := container(name)
		pod.Spec.Containers = append(pod.Spec.Containers, c)
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: name, Ready: true, Image: c.Image, ImageID: c.Image + "@sha256:" + strings.Repeat("9f86d081", 8),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: moment}},
		})
		for _, variable := range c.Env {
			owned[fmt.Sprintf(`k:{"name":%q}`, variable.Name)] = map[string]struct{}{".": {}, "f:name": {}, "f:value": {}}
		}
	}
	fields, _ := json.Marshal(owned) // maps of strings always marshal
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: "kube-controller-manager", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", Time: &moment,
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(fields)),
	}}
	return pod
})

func container(name string) corev1.Container {
	amounts := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("512Mi")}
	c := corev1.Container{
		Name: name, Image: "registry.example.com/shop/" + name + ":v1.42.0",
		Ports:     []corev1.ContainerPort{{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
		Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts},
	}
	for i := range 15 {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprintf("%s_SETTING_%02d", strings.ToUpper(name), i), Value: "https://inventory.shop.example.com:8443/v2"})
	}
	return c
}
