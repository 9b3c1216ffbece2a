package apistorage_test

import (
	"context"
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
)

func ExampleConfigure() {
	db, err := store.OpenMemory() // or store.Open(dir)
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	config := server.NewConfig(codecs)
	if err := apistorage.Configure(config, db, codecs.LegacyCodec(examplev1.SchemeGroupVersion)); err != nil {
		fmt.Println(err)
	}

	// Each registry now asks config.RESTOptionsGetter for its storage, as before.
	options, err := config.RESTOptionsGetter.GetRESTOptions(example.Resource("pods"), &example.Pod{})
	fmt.Println(options.StorageConfig.Prefix, options.ResourcePrefix, err)
	// Output: /registry example.apiserver.k8s.io/pods <nil>
}

func ExampleDecorator() {
	db, err := store.OpenMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	// A registry takes it in its options, and makes its storage with it.
	config := storagebackend.Config{Prefix: "/registry", Codec: codecs.LegacyCodec(examplev1.SchemeGroupVersion)}
	options := generic.RESTOptions{StorageConfig: config.ForResource(pods), ResourcePrefix: "pods", Decorator: apistorage.Decorator(db)}
	strategy := podStrategy{scheme, names.SimpleNameGenerator}
	registered := &registry.Store{
		NewFunc: newPod, NewListFunc: newPodList, TableConvertor: rest.NewDefaultTableConvertor(pods),
		DefaultQualifiedResource: pods, SingularQualifiedResource: example.Resource("pod"),
		CreateStrategy: strategy, UpdateStrategy: strategy, DeleteStrategy: strategy,
	}
	if err := registered.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options}); err != nil {
		fmt.Println(err)
		return
	}
	defer registered.Destroy()

	ctx := request.WithNamespace(context.Background(), "prod")
	created, err := registered.Create(ctx, &example.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, nil, &metav1.CreateOptions{})
	fmt.Println(created.(*example.Pod).ResourceVersion, err)
	// Output: 2 <nil>
}
