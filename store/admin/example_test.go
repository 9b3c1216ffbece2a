package admin_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "data")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// The program:
	db, err := store.Open(dir)
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()
	if err := admin.Serve(db); err != nil {
		log.Panic(err)
	}

	// What "logbook stats" does, in another process:
	client, err := admin.Dial(ctx, dir)
	if err != nil {
		log.Panic(err)
	}
	stats, err := client.Stats(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("version", stats.Revision)
	// Output: version 1
}
