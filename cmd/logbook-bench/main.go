// Command logbook-bench measures Logbook on your disk. To see it beside etcd,
// the cacher and kine, run "make bench" in a checkout.
package main

import "github.com/logbook/logbook/bench"

func main() {
	bench.Main(bench.Suite{Backends: []bench.Backend{bench.Logbook()}})
}
