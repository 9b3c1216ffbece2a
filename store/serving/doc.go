// Package serving is what a long-running program needs around a DB: command-line flags,
// a wait for the previous process, the admin socket, scheduled backups and metrics.
//
//	options := serving.NewOptions()
//	options.AddFlags(pflag.CommandLine)
//	pflag.Parse()
//	db, err := options.Open(ctx, prometheus.DefaultRegisterer)
//
// It knows nothing of k8s.io/apiserver. For an apiserver, package apistorage/options adds the rest.
package serving
