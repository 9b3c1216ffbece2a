package bench_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/bench"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
)

// A backend of your own needs a name and a way to open it.
func ExampleRun() {
	inMemory := bench.Backend{
		Name: "memory",
		Open: func(_ context.Context, _ string, r bench.Resource) (storage.Interface, func() error, error) {
			db, err := store.OpenMemory()
			if err != nil {
				return nil, nil, err
			}
			s, _, err := r.Decorate(apistorage.Decorator(db))
			return s, db.Close, err
		},
	}
	results, err := bench.Run(context.Background(), inMemory, bench.Config{
		Kind: bench.Pods(), Workloads: []string{"create"}, Creators: []int{1, 8}, Duration: 10 * time.Millisecond,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range results {
		fmt.Println(result.Row, result.Unit, result.Failure == "")
	}
	// Output:
	// Create/writers=1 ops/s true
	// Create/writers=8 ops/s true
}
