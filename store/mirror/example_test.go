package mirror_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Two clusters each have a Pod named web.
func Example() {
	ctx := context.Background()
	db := must(store.OpenMemory())
	defer db.Close()
	pods := must(mirror.New(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"}))

	for _, name := range []string{"east", "west"} {
		cluster := must(fake.Start(fake.WithYAML(`{apiVersion: v1, kind: Pod, metadata: {namespace: prod, name: web}}`)))
		defer cluster.Close()
		check(pods.Follow(mirror.Source{Name: name, Config: cluster.Config()}))
	}
	defer pods.Close()
	check(pods.WaitForSync(ctx))

	for _, pod := range must(pods.Collection().List(ctx, "prod", metav1.ListOptions{})).Items {
		origin := mirror.OriginOf(pod)
		fmt.Println(pod.Name, "is", origin.Name, "of", origin.Source)
	}
	west := must(pods.Collection().List(ctx, "", metav1.ListOptions{LabelSelector: mirror.SourceLabel + "=west"}))
	fmt.Println("west has", len(west.Items))
	// Output:
	// east.web is web of east
	// west.web is web of west
	// west has 1
}

// A kubelet restarted, so one series has two names.
func ExampleNewEventArchive() {
	cluster := must(fake.Start(fake.WithYAML(`
{apiVersion: v1, kind: Event, metadata: {name: web.1}, involvedObject: {name: web}, reason: BackOff, count: 3}
---
{apiVersion: v1, kind: Event, metadata: {name: web.2}, involvedObject: {name: web}, reason: BackOff, count: 4}`)))
	defer cluster.Close()

	ctx := context.Background()
	db := must(store.OpenMemory())
	defer db.Close()
	archive, events, err := mirror.NewEventArchive(db, series.Config{})
	check(err)
	check(archive.Follow(mirror.Source{Name: "east", Config: cluster.Config()}))
	check(archive.WaitForSync(ctx))

	must(events.Fold(ctx)) // or wait a minute
	for _, event := range must(events.Timeline(ctx, series.Query{})) {
		fmt.Println(mirror.OriginOf(event).Source, event.Reason, series.Count(event))
	}
	// Output: east BackOff 7
}
