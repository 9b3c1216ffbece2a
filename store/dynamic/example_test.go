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

func ExampleView_Events() {
	const lastNight = `
{apiVersion: v1, kind: Event, metadata: {name: a}, lastTimestamp: "2026-03-02T02:00:00Z", type: Normal,
 involvedObject: {kind: ReplicaSet, namespace: default, name: web-1}, reason: SuccessfulCreate, message: "Created pod: web-1-x"}
---
{apiVersion: v1, kind: Event, metadata: {name: b}, lastTimestamp: "2026-03-02T02:30:00Z", type: Warning,
 involvedObject: {kind: Pod, namespace: default, name: web-1-x}, reason: BackOff, count: 12}
`
	ctx := context.Background()
	db := must(store.OpenMemory())
	defer db.Close()
	must(dynamic.Import(ctx, db, dynamic.Read("events.yaml", []byte(lastNight)), dynamic.ImportOptions{}))

	events := must(dynamic.ViewOf(db).Events(ctx, dynamic.EventQuery{Namespace: "default", For: "rs/web-1", Owned: true}))
	for _, s := range dynamic.Summarize(events) {
		fmt.Println(s.Count, s.Reason, s.Subject.Kind, s.Subject.Name)
	}
	// Output:
	// 12 BackOff Pod web-1-x
	// 1 SuccessfulCreate ReplicaSet web-1
}
