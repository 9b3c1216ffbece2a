package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
)

// EtcdOptions put the DB's log on etcd, where any number of replicas can share it.
type EtcdOptions struct {
	Servers []string
	// Prefix is what the DB's keys on etcd begin with. Empty means "/logbook/".
	Prefix                    string
	CAFile, CertFile, KeyFile string
}

func (o *EtcdOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.Servers, "etcd-servers", o.Servers, "The URLs of an etcd to keep the database on, in place of a directory, with commas between.")
	flags.StringVar(&o.Prefix, "etcd-prefix", o.Prefix, "What the database's keys on etcd begin with. Empty means /logbook/.")
	flags.StringVar(&o.CAFile, "etcd-cafile", o.CAFile, "The authority that signed etcd's certificate.")
	flags.StringVar(&o.CertFile, "etcd-certfile", o.CertFile, "The certificate to show to etcd.")
	flags.StringVar(&o.KeyFile, "etcd-keyfile", o.KeyFile, "The key of that certificate.")
}

func (o *EtcdOptions) validate() (mistakes []error) {
	if slices.Contains(o.Servers, "") {
		mistakes = append(mistakes, errors.New("--etcd-servers has an empty URL"))
	}
	if len(o.Servers) == 0 && o.Prefix != "" {
		mistakes = append(mistakes, errors.New("--etcd-prefix needs --etcd-servers: it says where on etcd the database is, not where objects are in the database"))
	}
	if (o.CertFile == "") != (o.KeyFile == "") {
		mistakes = append(mistakes, errors.New("--etcd-certfile and --etcd-keyfile need each other"))
	}
	return mistakes
}

func (o *EtcdOptions) prefix() string {
	return cmp.Or(o.Prefix, "/logbook/")
}

func (o *EtcdOptions) connect() (_ *clientv3.Client, err error) {
	// Without the keep-alives, a member that has vanished would never be given up.
	config := clientv3.Config{Endpoints: o.Servers, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second}
	if o.CAFile+o.CertFile+o.KeyFile != "" {
		config.TLS, err = transport.TLSInfo{TrustedCAFile: o.CAFile, CertFile: o.CertFile, KeyFile: o.KeyFile}.ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("the certificates for etcd: %w", err)
		}
	}
	return clientv3.New(config)
}

func (o *EtcdOptions) open(ctx context.Context, mustExist bool, options []store.Option) (*DB, error) {
	client, err := o.connect()
	if err != nil {
		return nil, err
	}
	db, err := etcd.Open(ctx, etcd.Config{Client: client, Prefix: o.prefix(), MustExist: mustExist}, options...)
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return &DB{DB: db, client: client}, nil
}
