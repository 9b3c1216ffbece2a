package etcd_test

import (
	"flag"
	"fmt"
	"os"
	"testing"
)

// The examples need an empty etcd, whose server is no dependency of this module.
// store/integration starts one and runs them, beside the package's other tests.
func TestMain(m *testing.M) {
	if os.Getenv("ETCD_ENDPOINT") == "" {
		fmt.Println("ETCD_ENDPOINT is not set, so the examples are left to store/integration")
		if err := flag.Set("test.skip", "^Example"); err != nil {
			panic(err)
		}
	}
	m.Run()
}
