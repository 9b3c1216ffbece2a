// Package micro has the Go benchmarks of collections, series and codecs, which
// no peer can be measured on.
package micro
