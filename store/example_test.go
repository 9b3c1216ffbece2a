package store_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func pod(name, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: name}, Spec: corev1.PodSpec{NodeName: node}}
}

func openPods() (*store.DB, *store.Collection[*corev1.Pod]) {
	db := must(store.OpenMemory())
	return db, must(store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"}))
}

func names(pods []*corev1.Pod) (names []string) {
	for _, p := range pods {
		names = append(names, p.Name)
	}
	return names
}

func Example() {
	ctx := context.Background()
	db := must(store.OpenMemory()) // or store.Open("./data")
	defer db.Close()
	pods := must(store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"}))

	w := must(pods.Watch(ctx, "prod", metav1.ListOptions{}))
	defer w.Stop()

	web := must(pods.Create(ctx, pod("web", "")))
	web.Spec.NodeName = "n1"
	must(pods.Update(ctx, web))
	_, err := pods.Update(ctx, web) // its version is stale now
	fmt.Println("conflict:", apierrors.IsConflict(err))

	for range 2 {
		event := <-w.ResultChan()
		fmt.Println(event.Type, event.Object.(*corev1.Pod).ResourceVersion)
	}
	// Output:
	// conflict: true
	// ADDED 2
	// MODIFIED 3
}

// The three things that a version can be asked for.
func ExampleCollection_Changes() {
	ctx := context.Background()
	db, pods := openPods()
	defer db.Close()

	must(pods.Create(ctx, pod("a", "")))
	v := must(pods.Create(ctx, pod("b", ""))).ResourceVersion
	must(pods.Create(ctx, pod("c", "")))

	for _, match := range []metav1.ResourceVersionMatch{metav1.ResourceVersionMatchNotOlderThan, metav1.ResourceVersionMatchExact} {
		list := must(pods.List(ctx, "prod", metav1.ListOptions{ResourceVersion: v, ResourceVersionMatch: match}))
		fmt.Println(match, names(list.Items))
	}
	for change, err := range pods.Changes(ctx, "prod", v) {
		fmt.Println("Changes", change.Type, must(change, err).Object.Name)
	}
	// Output:
	// NotOlderThan [a b c]
	// Exact [a b]
	// Changes ADDED c
}

func ExampleCollection_List() {
	ctx := context.Background()
	db, pods := openPods()
	defer db.Close()
	for _, name := range []string{"a", "b", "c"} {
		must(pods.Create(ctx, pod(name, "")))
	}

	first := must(pods.List(ctx, "prod", metav1.ListOptions{Limit: 2}))
	must(pods.Delete(ctx, "prod", "c", nil)) // the pages keep to their snapshot
	second := must(pods.List(ctx, "prod", metav1.ListOptions{Limit: 2, Continue: first.Continue}))
	fmt.Println(names(first.Items), *first.RemainingItemCount, names(second.Items))
	// Output: [a b] 1 [c]
}

func ExampleResource() {
	ctx := context.Background()
	db := must(store.OpenMemory())
	defer db.Close()
	pods := must(store.NewCollection(db, store.Resource[*corev1.Pod]{
		APIVersion:    "v1",
		Name:          "pods",
		Fields:        map[string]func(*corev1.Pod) string{"spec.nodeName": func(p *corev1.Pod) string { return p.Spec.NodeName }},
		IndexedFields: []string{"spec.nodeName"},
	}))
	must(pods.Create(ctx, pod("api", "n1")))
	must(pods.Create(ctx, pod("web", "n2")))

	for p, err := range pods.All(ctx, "", metav1.ListOptions{FieldSelector: "spec.nodeName=n2"}) {
		fmt.Println(must(p, err).Name)
	}
	// Output: web
}

func ExampleDB_Transact() {
	ctx := context.Background()
	db, pods := openPods()
	defer db.Close()
	events := must(store.NewCollection(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"}))
	must(pods.Create(ctx, pod("web", "n1")))

	// The Pod goes and the Event that says so appears, both or neither.
	err := db.Transact(ctx, func(tx *store.Tx) error {
		if _, err := pods.In(tx).Delete("prod", "web", nil); err != nil {
			return err
		}
		_, err := events.In(tx).Create(&corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", GenerateName: "web."}, Reason: "Evicted"})
		return err
	})
	fmt.Println(must(db.ResourceVersion(ctx)), err)
	// Output: 4 <nil>
}

func ExampleTxCollection_List() {
	ctx := context.Background()
	db, pods := openPods()
	defer db.Close()

	// However many try at once, the namespace gets one Pod.
	var rivals sync.WaitGroup
	for i := range 16 {
		rivals.Go(func() {
			must(i, db.Transact(ctx, func(tx *store.Tx) error {
				others, err := pods.In(tx).List("prod", metav1.ListOptions{Limit: 1})
				if err == nil && len(others) == 0 {
					_, err = pods.In(tx).Create(pod(fmt.Sprint("web-", i), "n1"))
				}
				return err
			}))
		})
	}
	rivals.Wait()
	fmt.Println(len(must(pods.List(ctx, "prod", metav1.ListOptions{})).Items))
	// Output: 1
}

func ExampleCollection_Patch() {
	ctx := context.Background()
	db, pods := openPods()
	defer db.Close()
	must(pods.Create(ctx, pod("web", "n1")))

	patched := must(pods.Patch(ctx, "prod", "web", types.MergePatchType, []byte(`{"metadata": {"labels": {"tier": "front"}}}`)))
	fmt.Println(patched.Labels)
	// Output: map[tier:front]
}

func ExampleCollection_ListWatch() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	db, pods := openPods()
	defer db.Close()
	must(pods.Create(ctx, pod("web", "n1")))

	informer := cache.NewSharedIndexInformer(pods.ListWatch("prod"), &corev1.Pod{}, 0, nil)
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	fmt.Println(informer.GetStore().ListKeys())
	// Output: [prod/web]
}

func ExampleRestore() {
	ctx := context.Background()
	root, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(root) }()
	backup, dir := filepath.Join(root, "backup"), filepath.Join(root, "restored")

	lost, _ := store.OpenMemory()
	defer lost.Close()
	maps, _ := store.NewCollection(lost, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	created, _ := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "web"}})
	fmt.Println(lost.Backup(ctx, backup), store.Restore(ctx, backup, dir, store.RestoreOptions{Minimum: "1000"}))

	db, _ := store.Open(dir)
	defer db.Close()
	maps, _ = store.NewCollection(db, maps.Resource())
	_, err := maps.List(ctx, "prod", metav1.ListOptions{ResourceVersion: created.ResourceVersion, ResourceVersionMatch: "Exact"})
	fmt.Println("objects:", db.Stats().Objects, "old versions expired:", apierrors.IsResourceExpired(err))
	// Output:
	// <nil> <nil>
	// objects: 1 old versions expired: true
}
