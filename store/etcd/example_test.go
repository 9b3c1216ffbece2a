package etcd_test

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
)

// These examples need an etcd, so they are only compiled. The package's tests,
// which start one, are in store/integration.

func ExampleOpen() {
	ctx := context.Background()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"http://127.0.0.1:2379"}})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	db, err := etcd.Open(ctx, etcd.Config{Client: client, Prefix: "/logbook/"}) // in each replica
	if err != nil {
		panic(err)
	}
	defer db.Close()

	maps, err := store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	if err != nil {
		panic(err)
	}
	created, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", GenerateName: "web-"}})
	if err != nil {
		panic(err)
	}
	fmt.Println("every replica has it at version", created.ResourceVersion)
}

func ExampleImport() {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"http://127.0.0.1:2379"}})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	objects, err := etcd.Import(context.Background(), etcd.Config{Client: client, Prefix: "/registry/"}, "./data")
	fmt.Println(objects, err)
}
