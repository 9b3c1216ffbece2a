package series_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	db := must(store.OpenMemory())
	defer db.Close()
	events := must(series.New(db, series.Config{}))
	recorder := must(events.NewRecorder(series.Reporter{Controller: "example.com/prober"}))

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "web"}}
	for range 10_000 {
		recorder.Eventf(pod, nil, corev1.EventTypeWarning, "Unhealthy", "Probe", "no answer on port %d", 8080)
	}
	if err := recorder.Close(); err != nil {
		fmt.Println(err)
	}

	for _, event := range must(events.Timeline(context.Background(), series.Query{About: corev1.ObjectReference{Name: "web"}})) {
		fmt.Println(event.Reason, series.Count(event), event.Message)
	}
	// Output: Unhealthy 10000 no answer on port 8080
}

func ExampleEvents_Fold() {
	ctx := context.Background()
	db := must(store.OpenMemory())
	defer db.Close()
	events := must(series.New(db, series.Config{}))

	// A reporter that restarts gives the same Event a new name each time.
	for _, name := range []string{"web.1", "web.2", "web.3"} {
		must(events.Core().Create(ctx, &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: "prod", Name: name},
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "prod", Name: "web"},
			Reason:         "BackOff",
			Count:          4,
		}))
	}
	report := must(events.Fold(ctx))
	fmt.Println(report.Folded, "folded; count", must(events.Core().Get(ctx, "prod", "web.1")).Count)
	// Output: 2 folded; count 12
}
