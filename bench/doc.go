// Package bench measures Logbook. Its Go benchmarks time each hot path of the
// store on generated Events of about 600 bytes:
//
//	make bench
//
// docs/performance.md has the figures and says how to read them.
package bench
