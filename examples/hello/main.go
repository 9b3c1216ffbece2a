// Hello is the program of the README. Each run adds an Event to the database in ./data.
package main

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
)

func main() {
	ctx := context.Background()
	db := must(store.Open("data"))
	defer db.Close()
	events := must(store.NewCollection(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"}))

	must(events.Create(ctx, &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", GenerateName: "hello-"}}))
	list := must(events.List(ctx, "prod", metav1.ListOptions{}))
	fmt.Println("events:", len(list.Items), "resourceVersion:", list.ResourceVersion)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
