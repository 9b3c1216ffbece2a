// Package sample generates the objects that benchmarks store.
package sample

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The Events of consecutive numbers share a namespace and a subject, so that a
// selective list has the same size however many there are.
const (
	PerNamespace = 100
	PerSubject   = 10
)

var moment = metav1.NewTime(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))

// scatter maps numbers to names one to one, in no order, so that creating
// Events by number does not fill an index from left to right.
func scatter(n int) uint32 {
	return uint32(n) * 2654435761
}

// Namespace returns the namespace of Event i.
func Namespace(i int) string {
	return fmt.Sprintf("team-%08x", scatter(i/PerNamespace))
}

// Subject returns the name of the Pod that Event i is about.
func Subject(i int) string {
	return fmt.Sprintf("checkout-7d9f8b6c5d-%08x", scatter(i/PerSubject))
}

// Name returns the name of Event i.
func Name(i int) string {
	return fmt.Sprintf("%s.%016x", Subject(i), scatter(i))
}

// Event returns Event i.
func Event(i int) *corev1.Event {
	return EventAbout(Namespace(i), Name(i), Subject(i))
}

const uid = "9e3779b1-1c2d-4e5f-8a9b-0c1d2e3f4a5b"

// EventAbout returns one that, with this package's names, takes about 600 bytes as protobuf.
func EventAbout(namespace, name, pod string) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uid, CreationTimestamp: moment},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: pod,
			UID: uid, ResourceVersion: "48211907", FieldPath: "spec.containers{checkout}",
		},
		Type:   corev1.EventTypeNormal,
		Reason: "Pulled",
		Message: `Successfully pulled image "registry.example.com/shop/checkout:v1.42.0" in 1.284s ` +
			`(1.284s including waiting). Image size: 48211907 bytes. ` +
			`Digest: sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822`,
		Source:              corev1.EventSource{Component: "kubelet", Host: "worker-17.zone-b.example.com"},
		FirstTimestamp:      moment,
		LastTimestamp:       moment,
		Count:               1,
		ReportingController: "kubelet",
		ReportingInstance:   "worker-17.zone-b.example.com",
	}
}
