package dynamic_test

import (
	"context"
	"fmt"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

const saved = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: prod}
spec: {replicas: 2}
---
apiVersion: v1
kind: Namespace
metadata: {name: prod}
`

func Example() {
	ctx := context.Background()
	db := must(store.OpenMemory())
	defer db.Close()

	report := must(dynamic.Import(ctx, db, dynamic.Read("prod.yaml", []byte(saved)), dynamic.ImportOptions{}))
	fmt.Println("created", report.Created)

	for _, r := range must(dynamic.Resources(ctx, db)) {
		fmt.Println(r, r.Objects)
	}
	for obj, err := range dynamic.Objects(ctx, db, dynamic.Query{Resources: []string{"deploy"}, FieldSelector: "spec.replicas=2"}) {
		fmt.Println(must(obj, err).GetName())
	}
	// Output:
	// created 2
	// namespaces 1
	// deployments.apps 1
	// web
}

func ExampleHistory() {
	ctx := context.Background()
	db := must(store.OpenMemory())
	defer db.Close()
	must(dynamic.Import(ctx, db, dynamic.Read("prod.yaml", []byte(saved)), dynamic.ImportOptions{}))

	deployments := must(dynamic.Open(ctx, db, "deployments"))
	must(deployments.Delete(ctx, "prod", "web", nil))

	for change, err := range dynamic.History(ctx, db, "deployments", "prod", "web") {
		fmt.Println(must(change, err).Type, change.Object.GetResourceVersion())
	}
	// Output:
	// ADDED 2
	// DELETED 4
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
