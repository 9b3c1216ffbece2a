package apistorage_test

import (
	"context"
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage"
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

	// A registry makes this call, with its own functions.
	config := storagebackend.Config{Prefix: "/registry", Codec: codecs.LegacyCodec(examplev1.SchemeGroupVersion)}
	pods, destroy, err := apistorage.Decorator(db)(config.ForResource(example.Resource("pods")), "/pods",
		nil, newPod, newPodList, storage.DefaultNamespaceScopedAttr, nil, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer destroy()

	var stored example.Pod
	err = pods.Create(context.Background(), "/pods/prod/web", &example.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "web"}}, &stored, 0)
	fmt.Println(stored.Name, stored.ResourceVersion, err)
	// Output: web 2 <nil>
}
