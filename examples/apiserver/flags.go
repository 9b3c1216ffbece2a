package main

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/logbook/logbook/store/apistorage/options"
	"github.com/logbook/logbook/store/serving"
)

// settings are the command line.
type settings struct {
	dir     string
	address net.IP
	port    uint16
	storage *options.Options
}

func parseFlags(args []string) (_ settings, err error) {
	s := settings{storage: options.New("/registry", storageCodec)}
	s.storage.EnableGarbageCollection = false // there is no kube-controller-manager

	flags := pflag.NewFlagSet("apiserver", pflag.ExitOnError)
	flags.StringVar(&s.dir, "dir", "apiserver-data", "Where the certificate and the kubeconfig are kept, and by default the database, in db.")
	flags.IPVar(&s.address, "bind-address", net.ParseIP(loopback), "The address to listen on.")
	flags.Uint16Var(&s.port, "secure-port", 0, "The port to listen on. 0 means that of the last run if it is free, and otherwise any.")
	s.storage.AddFlags(flags)
	parseWithOneDashOrTwo(flags, args)

	s.dir, err = filepath.Abs(s.dir)
	if database := s.storage.Database; len(database.Etcd.Servers) == 0 && database.Directory == "" {
		// With -dir alone, the flags of etcd are ignored.
		database.Directory, database.Etcd = filepath.Join(s.dir, "db"), serving.EtcdOptions{}
	}
	return s, err
}

// parseWithOneDashOrTwo has package flag do the parsing, as pflag would take -dir for -d -i -r.
func parseWithOneDashOrTwo(flags *pflag.FlagSet, args []string) {
	standard := flag.NewFlagSet(flags.Name(), flag.ExitOnError)
	standard.Usage = func() { fmt.Fprintf(os.Stderr, "Usage of %s:\n%s", flags.Name(), flags.FlagUsages()) }
	flags.VisitAll(func(f *pflag.Flag) { standard.Var(f.Value, f.Name, f.Usage) })
	_ = standard.Parse(args) // it exits on a mistake
}
