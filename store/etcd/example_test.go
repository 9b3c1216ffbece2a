package etcd_test

import (
	"context"
	"fmt"
	"os"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
)

// Two replicas serve one database. ETCD_ENDPOINT is a URL, such as http://127.0.0.1:2379.
func ExampleOpen() {
	ctx := context.Background()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{os.Getenv("ETCD_ENDPOINT")}})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	var replicas [2]*store.Collection[*corev1.ConfigMap]
	for i := range replicas { // each would be a process of its own
		db, err := etcd.Open(ctx, etcd.Config{Client: client, Prefix: "/example/logbook/"})
		if err != nil {
			panic(err)
		}
		defer db.Close()
		replicas[i], err = store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
		if err != nil {
			panic(err)
		}
	}

	created, err := replicas[0].Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", GenerateName: "web-"}})
	if err != nil {
		panic(err)
	}
	found, err := replicas[1].Get(ctx, "prod", created.Name)
	if err != nil {
		panic(err)
	}
	fmt.Println("same version:", found.ResourceVersion == created.ResourceVersion)
	// Output: same version: true
}

// An apiserver's keys move from a plain etcd to a directory.
func ExampleImport() {
	ctx := context.Background()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{os.Getenv("ETCD_ENDPOINT")}})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	_, err = client.Put(ctx, "/example/registry/configmaps/prod/web", // as an apiserver would have
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"prod","name":"web"}}`)
	if err != nil {
		panic(err)
	}
	dir, err := os.MkdirTemp("", "logbook")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	objects, err := etcd.Import(ctx, etcd.Config{Client: client, Prefix: "/example/registry/"}, dir)
	if err != nil {
		panic(err)
	}
	fmt.Println("imported:", objects)
	// Output: imported: 1
}
