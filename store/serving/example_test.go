package serving_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/logbook/logbook/store/serving"
)

func Example() {
	dir, err := os.MkdirTemp("", "logbook")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	options, flags := serving.NewOptions(), pflag.NewFlagSet("server", pflag.ExitOnError)
	options.AddFlags(flags)
	_ = flags.Parse([]string{"--data-dir", dir, "--size-limit", "2Gi"})

	db, err := options.Open(context.Background(), prometheus.NewRegistry())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer db.Close()

	// db.DB is what store.NewCollection takes.
	fmt.Println(db.Stats().Objects)
	// Output: 0
}
