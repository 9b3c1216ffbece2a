// Package options is the storage flags of an apiserver, in place of the EtcdOptions of
// k8s.io/apiserver/pkg/server/options. It is used as those are:
//
//	storage := options.ReplaceEtcd(recommendedOptions)
//	storage.AddFlags(flags)
//	errs := storage.Validate()
//	err := storage.ApplyTo(&config.Config)
//
// It opens and closes the DB, and sets up encryption, health checks, metrics, scheduled
// backups and the admin socket. A flag that kube-apiserver has too goes by the same name.
package options
