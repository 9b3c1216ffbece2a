package cache_test

import (
	"fmt"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/rv"
)

func Example() {
	start := rv.FromRevision(1)
	ring := cache.NewRing[string](start, cache.Limits{Entries: 1000, Bytes: 1 << 20})
	cursor := ring.Follow("prod", start)
	defer cursor.Close()

	err := ring.Publish(
		cache.Entry[string]{Version: rv.FromRevision(2), Topics: []string{"dev"}, Value: "dev/api was created"},
		cache.Entry[string]{Version: rv.FromRevision(3), Topics: []string{"prod"}, Value: "prod/web was created"},
	)
	if err != nil {
		fmt.Println(err)
		return
	}

	<-cursor.Ready()
	values := make([]string, 16)
	n, err := cursor.Read(values)
	fmt.Println(values[:n], err)
	// Output: [prod/web was created] <nil>
}
