package kubetest_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

func Example() {
	cluster, err := kubetest.Start() // in a test, kubetest.New(t)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = cluster.Close() }()

	services := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Services("default")
	_, err = services.Create(context.Background(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, metav1.CreateOptions{})
	fmt.Println(err)
	// Output: Service "web" is invalid: spec.ports: Required value
}

func ExampleServiceAccountConfig() {
	cluster, err := kubetest.Start(fake.WithYAML(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
 roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: controller}]}`))
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = cluster.Close() }()

	client := kubernetes.NewForConfigOrDie(kubetest.ServiceAccountConfig(cluster, "default", "controller")).CoreV1()
	_, err = client.Pods("default").List(context.Background(), metav1.ListOptions{})
	fmt.Println(err)
	_, err = client.Secrets("default").List(context.Background(), metav1.ListOptions{})
	fmt.Println(apierrors.IsForbidden(err))
	// Output:
	// <nil>
	// true
}
