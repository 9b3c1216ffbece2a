// Package bench runs seeded workloads against any storage.Interface, and checks
// every answer while it measures.
//
// [Run] measures one [Backend] in your process. [Main] is a whole command: it
// runs several side by side, each workload in a process of its own, and writes
// benchstat's format, a table of ratios and a chart.
//
//	func main() {
//		bench.Main(bench.Suite{Backends: []bench.Backend{bench.Logbook(), mine}})
//	}
//
// docs/performance.md describes each workload, and has the figures.
package bench
