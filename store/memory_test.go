package store_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/internal/testing/storetest"
)

func TestWhatIsDeadIsFreedInAnIdleDatabase(t *testing.T) {
	const objects, size = 100, 100_000
	for name, compact := range map[string]func(f *fixture, version string){
		"by a call": (*fixture).compact,
		"by age":    func(*fixture, string) { time.Sleep(10 * time.Minute) },
		"beside a reader that polls": func(f *fixture, version string) {
			poll := storetest.Inside(f.db).Records().NotePoll
			poll()
			f.compact(version)
			for range 150 {
				time.Sleep(time.Second)
				poll()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := inMemory(t)
				for _, opts := range []options{{}, {FieldSelector: "reason="}} { // the second is by an index
					go discardEvents(f.watch(opts))
				}
				before := heapBytes()
				var version string
				for i := range objects {
					name := fmt.Sprint(i)
					f.create(name)
					f.modify(name, func(e *corev1.Event) { e.Message = strings.Repeat("x", size) })
				}
				require.Len(t, f.list(options{}).Items, objects)
				require.Greater(t, heapBytes()-before, int64(2*objects*size), "stored and decoded")
				for i := range objects {
					version = f.delete(fmt.Sprint(i))
				}
				synctest.Wait()
				compact(f, version)
				assert.Zero(t, f.db.Stats().DecodedBytes)
				assert.Less(t, heapBytes()-before, int64(5*size))
			})
		})
	}
}

func discardEvents(w watch.Interface) {
	for open := true; open; {
		_, open = <-w.ResultChan()
	}
}
