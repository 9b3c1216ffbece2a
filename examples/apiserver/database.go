package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
)

// etcdFlags have the names that kube-apiserver gives them.
type etcdFlags struct {
	servers, prefix string
	tls             transport.TLSInfo
}

func (f *etcdFlags) register(flags *flag.FlagSet) {
	flags.StringVar(&f.servers, "etcd-servers", "", "the URLs of an etcd to keep the log on, with commas between; by default it is in -dir")
	flags.StringVar(&f.prefix, "etcd-prefix", "/logbook/", "what the keys on etcd begin with")
	flags.StringVar(&f.tls.TrustedCAFile, "etcd-cafile", "", "the authority that signed etcd's certificate")
	flags.StringVar(&f.tls.CertFile, "etcd-certfile", "", "the certificate to show to etcd")
	flags.StringVar(&f.tls.KeyFile, "etcd-keyfile", "", "the key of that certificate")
}

func (f etcdFlags) connect() (_ *clientv3.Client, err error) {
	config := clientv3.Config{
		Endpoints: strings.Split(f.servers, ","),
		// Without these, a member that has vanished would never be given up.
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
	}
	if f.tls.TrustedCAFile+f.tls.CertFile+f.tls.KeyFile != "" {
		config.TLS, err = f.tls.ClientConfig()
		if err != nil {
			return nil, err
		}
	}
	return clientv3.New(config)
}

// openDB is all that differs between one process and many.
func openDB(ctx context.Context, dir string, cluster etcdFlags) (_ *store.DB, closeDB func() error, err error) {
	if cluster.servers == "" {
		db, err := store.Open(filepath.Join(dir, "db"))
		return db, db.Close, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	client, err := cluster.connect()
	if err != nil {
		return nil, nil, err
	}
	db, err := etcd.Open(ctx, etcd.Config{Client: client, Prefix: cluster.prefix})
	if err != nil {
		return nil, nil, errors.Join(err, client.Close())
	}
	return db, func() error { return errors.Join(db.Close(), client.Close()) }, nil
}
