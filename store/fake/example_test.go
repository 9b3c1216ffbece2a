package fake_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/logbook/logbook/store/fake"
)

// In a test, fake.New(t) does the work of the first five lines.
func Example() {
	cluster, err := fake.Start(fake.WithYAML("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	ctx, configMaps := context.Background(), kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().ConfigMaps("default")

	settings, _ := configMaps.Get(ctx, "settings", metav1.GetOptions{})
	settings.Data = map[string]string{"mode": "fast"}
	for range 2 {
		_, err = configMaps.Update(ctx, settings, metav1.UpdateOptions{})
		fmt.Println("conflict:", apierrors.IsConflict(err))
	}
	// Output:
	// conflict: false
	// conflict: true
}

func ExampleCluster_ConflictOnce() {
	cluster, err := fake.Start(fake.WithObjects(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	ctx, nodes := context.Background(), kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Nodes()

	cluster.ConflictOnce(fake.Match{Resource: "nodes"})
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, "n1", metav1.GetOptions{})
		if err == nil {
			node.Spec.Unschedulable = true
			_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		}
		return err
	})
	for _, request := range cluster.Requests(fake.Match{}) {
		fmt.Println(request, request.Code)
	}
	// Output:
	// get nodes n1 200
	// update nodes n1 409
	// get nodes n1 200
	// update nodes n1 200
}

func ExampleWithAdmission() {
	cluster, err := fake.Start(fake.WithAdmission(func(d, _ *appsv1.Deployment) error {
		if d.Spec.Replicas == nil {
			d.Spec.Replicas = new(int32(1))
		}
		return nil
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	deployments := kubernetes.NewForConfigOrDie(cluster.Config()).AppsV1().Deployments("default")
	d, _ := deployments.Create(context.Background(), &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, metav1.CreateOptions{})
	fmt.Println(*d.Spec.Replicas)
	// Output: 1
}
