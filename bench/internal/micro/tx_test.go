package micro

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/bench/internal/sample"
	"github.com/logbook/logbook/store"
)

// BenchmarkListInTransaction lists the Events of one subject by an index, updates one of them, and commits.
// The figure at 1,000,000 Events comes with its ratio to that at 10,000.
func BenchmarkListInTransaction(b *testing.B) {
	var costAt10k float64
	for _, objects := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			f := newFixture(b, objects, store.WithDecodedLimit(4<<30))
			f.list(b, "", metav1.ListOptions{}, objects) // so that either store is decoded
			listAndUpdate := func(tx *store.Tx) error {
				found, err := f.events.In(tx).List("", metav1.ListOptions{FieldSelector: subjectField + "=" + sample.Subject(f.randomObject())})
				if len(found) != sample.PerSubject {
					b.Fatalf("listed %d items: %v", len(found), err)
				}
				found[0].Count++
				_, err = f.events.In(tx).Update(found[0])
				return err
			}
			check(b, f.db.Transact(b.Context(), listAndUpdate)) // builds the index
			for b.Loop() {
				check(b, f.db.Transact(b.Context(), listAndUpdate))
			}
			cost := float64(b.Elapsed()) / float64(b.N)
			if objects == 10_000 {
				costAt10k = cost
			} else if costAt10k > 0 {
				b.ReportMetric(cost/costAt10k, "x-10k")
			}
		})
	}
}
