package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// The lists are tied to the updates, so that each backend does the same work.
const updatesPerNamespaceList, updatesPerWholeList = 50, 2000

type size struct {
	objects, updates, writers, informers int
}

// load is one run against one server.
type load struct {
	size
	client    dynamic.NamespaceableResourceInterface
	current   []*unstructured.Unstructured // each is used by one writer
	informers []cache.SharedIndexInformer

	mu            sync.Mutex
	writes, lists []time.Duration
}

func runLoad(ctx context.Context, server *serverProcess, size size) (figures, error) {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	config := clientConfig(server.dir)
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return figures{}, err
	}
	l := &load{size: size, client: client.Resource(widgets), current: make([]*unstructured.Unstructured, size.objects)}
	if err := installWidgets(ctx, config); err != nil {
		return figures{}, err
	}
	if err := l.create(ctx); err != nil {
		return figures{}, err
	}
	for range size.informers {
		informer := dynamicinformer.NewFilteredDynamicInformer(client, widgets, "", 0, nil, nil).Informer()
		l.informers = append(l.informers, informer)
		background.Go(func() { informer.RunWithContext(ctx) })
	}
	if err := l.awaitInformers(ctx, 0); err != nil {
		return figures{}, err
	}
	return l.measure(ctx, server)
}

func (l *load) create(ctx context.Context) error {
	if err := retry(ctx, "the CRD to be served", func() error { return l.list(ctx, "", 0) }); err != nil {
		return err
	}
	var writers errgroup.Group
	writers.SetLimit(l.writers)
	for i := range l.objects {
		writers.Go(func() (err error) {
			l.current[i], err = l.client.Namespace(namespaceOf(i)).Create(ctx, widget(i), metav1.CreateOptions{})
			return err
		})
	}
	return writers.Wait()
}

// measure runs from the first update until every informer has the last.
func (l *load) measure(ctx context.Context, server *serverProcess) (figures, error) {
	cpuBefore, _, err := server.usage()
	if err != nil {
		return figures{}, err
	}
	began := time.Now()
	var clients errgroup.Group
	for writer := range l.writers {
		clients.Go(func() error { return l.write(ctx, writer, &clients) })
	}
	if err := clients.Wait(); err != nil {
		return figures{}, err
	}
	if err := l.awaitInformers(ctx, l.updates); err != nil {
		return figures{}, err
	}
	elapsed := time.Since(began)
	cpu, peakBytes, err := server.usage()
	return figures{
		updatesPerSecond: float64(l.updates) / elapsed.Seconds(), updateP99: p99(l.writes), listP99: p99(l.lists),
		cpu: cpu - cpuBefore, peakBytes: peakBytes,
	}, err
}

// write makes one writer's share of the updates, and starts the lists that are due.
func (l *load) write(ctx context.Context, writer int, listers *errgroup.Group) error {
	for n := writer; n < l.updates; n += l.writers {
		i := n % (l.objects / l.writers * l.writers) // which is always this writer's
		if n%updatesPerNamespaceList == 0 {
			listers.Go(func() error {
				return l.time(&l.lists, func() error { return l.list(ctx, namespaceOf(i), perNamespace) })
			})
		}
		if n%updatesPerWholeList == updatesPerWholeList/2 {
			listers.Go(func() error { return l.list(ctx, "", l.objects) })
		}
		w := l.current[i]
		w.Object["spec"].(map[string]any)["updates"] = updatesOf(w) + 1
		err := l.time(&l.writes, func() (err error) {
			l.current[i], err = l.client.Namespace(w.GetNamespace()).Update(ctx, w, metav1.UpdateOptions{})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *load) list(ctx context.Context, namespace string, size int) error {
	list, err := l.client.Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err == nil && len(list.Items) != size {
		return fmt.Errorf("a list had %d items where %d were due", len(list.Items), size)
	}
	return err
}

func (l *load) time(timings *[]time.Duration, call func() error) error {
	began := time.Now()
	err := call()
	elapsed := time.Since(began)
	l.mu.Lock()
	defer l.mu.Unlock()
	*timings = append(*timings, elapsed)
	return err
}

func (l *load) awaitInformers(ctx context.Context, updates int) error {
	return retry(ctx, "the informers", func() error {
		for _, informer := range l.informers {
			objects, seen := informer.GetStore().List(), 0
			for _, w := range objects {
				seen += int(updatesOf(w.(*unstructured.Unstructured)))
			}
			if len(objects) != l.objects || seen != updates {
				return fmt.Errorf("one has %d objects and %d updates, where %d and %d are due", len(objects), seen, l.objects, updates)
			}
		}
		return nil
	})
}
