package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/etcd"
)

type exportOptions struct {
	*console
	input     input
	selection selection
	at        string
	partial   bool
	replace   bool
	format    format
}

func exportCommand(c *console) *cobra.Command {
	e := &exportOptions{console: c, format: asJSON}
	cmd := &cobra.Command{
		Use:   "export DIR [RESOURCE[,RESOURCE...]]",
		Short: "Print all objects as kubectl would save them",
		Long: `Print the objects of all resources and namespaces, unless you name some, in a
form that "logbook import" and kubectl read. CRDs and Namespaces come first.

An export has no history and no TTLs. To keep everything, use "logbook backup".

With --etcd-servers and no argument, it prints the database that is on etcd.

With --etcd-servers and DIR it prints nothing. It copies the keys of a stopped
database, as they are and with their TTLs, to an etcd for an ordinary apiserver.
Those under --key-prefix go to --etcd-prefix. It overwrites none, unless --replace.`,
		Example: `  logbook export ./data > all.json
  logbook export ./data deployments,configmaps -n prod -o yaml
  logbook export ./data --at 1200 | logbook import ./as-it-was -
  logbook export ./data --etcd-servers http://127.0.0.1:2379 --replace
  logbook export ./data --etcd-servers http://127.0.0.1:2379 --key-prefix /registry --etcd-prefix /moved`,
		Args: e.arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if e.isToEtcd(args) {
				return e.read(args[0], func(db *store.DB) error { return e.exportToEtcd(cmd.Context(), db) })
			}
			if !cmd.Flags().Changed(etcdFlags + "prefix") {
				e.input.etcd.prefix = logbookPrefix
			}
			return c.view(cmd.Context(), &e.input, args, func(v dynamic.View) error { return e.export(cmd.Context(), v, e.input.afterDir(args)) })
		},
	}
	e.selection.addFlags(cmd, metav1.NamespaceAll)
	e.format.addFlag(cmd)
	e.input.etcd.addFlags(cmd, apiserverPrefix)
	flags := cmd.Flags()
	flags.Lookup(etcdFlags + "prefix").Usage += "; with no DIR, the default is " + logbookPrefix
	flags.StringVar(&e.input.keyPrefix, "key-prefix", "", "export only what is under this `prefix` (default all, or to etcd --etcd-prefix)")
	flags.StringVar(&e.at, "at", "", "export the database as it was at this `version`")
	flags.BoolVar(&e.partial, "skip-encrypted", false, "leave out the resources that an apiserver encrypts, instead of failing")
	flags.BoolVar(&e.replace, "replace", false, "on etcd, overwrite and delete the objects of the exported resources")
	return cmd
}

func (e *exportOptions) isToEtcd(args []string) bool {
	return e.input.etcd.chosen() && len(args) > 0
}

func (e *exportOptions) arguments(cmd *cobra.Command, args []string) error {
	switch {
	case e.isToEtcd(args):
		return e.input.etcd.arguments(nil, "key-prefix", "replace")(cmd, args)
	case e.replace:
		return errors.New("--replace is for an export of DIR to --etcd-servers")
	}
	return e.input.arguments(1, 2)(cmd, args)
}

func (e *exportOptions) export(ctx context.Context, v dynamic.View, args []string) error {
	q := e.selection.query(args)
	q.At = e.at
	if len(args) == 0 {
		inventory, err := v.Inventory(ctx)
		if err != nil {
			return err
		}
		e.noteUncatalogued(inventory)
		if e.partial {
			e.skipEncrypted(inventory, &q)
		}
	}
	progress := e.startProgress("Exporting")
	defer progress.stop()
	return printList(e.console, e.format, objectMaps(counting(v.Objects(ctx, q), progress)))
}

func (e *exportOptions) exportToEtcd(ctx context.Context, db *store.DB) error {
	var report etcd.ExportReport
	err := e.input.etcd.connect(func(to etcd.Config) (err error) {
		defer e.startProgress("Exporting").stop()
		report, err = etcd.ExportWith(ctx, db, to, etcd.ExportOptions{KeyPrefix: e.input.keyPrefix, Replace: e.replace})
		return err
	})
	switch {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%w; pass --replace to overwrite it, or --key-prefix with another --etcd-prefix", err)
	case err != nil:
		return err
	}
	e.say("Exported %s to %s on etcd. They have new versions, so restart the clients.", counted(int64(report.Objects), "object"), e.input.etcd.prefix)
	if e.replace {
		e.say("Of what etcd had, %d were replaced and %d deleted.", report.Replaced, report.Deleted)
	}
	return nil
}
