package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/logbook/logbook/store/etcd"
)

// cluster is the flags that put etcd at one end of a copy. They have kube-apiserver's names.
type cluster struct {
	servers         []string
	prefix          string
	tls             transport.TLSInfo
	maxRequestBytes int
	timeout         time.Duration
}

const (
	etcdFlags = "etcd-"
	// The default prefixes on etcd: of a Logbook database, and of an apiserver's plain keys.
	logbookPrefix, apiserverPrefix = "/logbook/", "/registry/"
)

func (e *cluster) addFlags(cmd *cobra.Command, prefix string) {
	flags := cmd.Flags()
	flags.StringSliceVar(&e.servers, etcdFlags+"servers", nil, "the `URLs` of etcd")
	flags.StringVar(&e.prefix, etcdFlags+"prefix", prefix, "what the keys on etcd begin with")
	flags.StringVar(&e.tls.TrustedCAFile, etcdFlags+"cafile", "", "the `file` of the authority that signed etcd's certificate")
	flags.StringVar(&e.tls.CertFile, etcdFlags+"certfile", "", "the `file` of the certificate to show to etcd")
	flags.StringVar(&e.tls.KeyFile, etcdFlags+"keyfile", "", "the `file` of its key")
	flags.IntVar(&e.maxRequestBytes, etcdFlags+"max-request-bytes", 0, "etcd's --max-request-bytes, if it is not the default")
	flags.DurationVar(&e.timeout, etcdFlags+"timeout", 15*time.Second, "how long one request to etcd may take, with its retries")
}

func (e *cluster) chosen() bool {
	return len(e.servers) > 0
}

// arguments is for a subcommand whose form on etcd takes one directory, and of its own flags only those named.
func (e *cluster) arguments(otherwise cobra.PositionalArgs, shared ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch err := e.checkFlags(cmd, func(name string) bool { return slices.Contains(shared, name) }); {
		case err != nil:
			return err
		case !e.chosen():
			return otherwise(cmd, args)
		case len(args) != 1 || args[0] == "":
			return fmt.Errorf("with --etcd-servers, %s takes one directory", cmd.Name())
		}
		return nil
	}
}

func (e *cluster) checkFlags(cmd *cobra.Command, goesWithEtcd func(flagName string) bool) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch isEtcdFlag := strings.HasPrefix(flag.Name, etcdFlags); {
		case isEtcdFlag && !e.chosen():
			err = fmt.Errorf("--%s needs a URL in --etcd-servers", flag.Name)
		case !isEtcdFlag && e.chosen() && !goesWithEtcd(flag.Name):
			err = fmt.Errorf("--%s does not go with --etcd-servers", flag.Name)
		}
	})
	return err
}

func (e *cluster) connect(use func(etcd.Config) error) (err error) {
	settings := clientv3.Config{Endpoints: e.servers, Logger: zap.NewNop(), MaxCallSendMsgSize: math.MaxInt32}
	if e.tls.TrustedCAFile+e.tls.CertFile+e.tls.KeyFile != "" {
		settings.TLS, err = e.tls.ClientConfig()
		if err != nil {
			return err
		}
	}
	client, err := clientv3.New(settings)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()
	return use(etcd.Config{Client: client, Prefix: e.prefix, MaxRequestBytes: e.maxRequestBytes, Timeout: e.timeout})
}
