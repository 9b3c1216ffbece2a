package main

import (
	"context"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/etcd"
)

type exportOptions struct {
	*console
	selection selection
	at        string
	partial   bool
	format    format
	to        cluster
}

func exportCommand(c *console) *cobra.Command {
	e := &exportOptions{console: c, format: asJSON}
	cmd := &cobra.Command{
		Use:   "export DIR [RESOURCE[,RESOURCE...]]",
		Short: "Print all objects as kubectl would save them",
		Long: `Print the objects of all resources and namespaces, unless you name some, in a
form that "logbook import" and kubectl read. CRDs and Namespaces come first.

An export has no history and no TTLs. To keep everything, use "logbook backup".

With --etcd-servers it prints nothing. It copies the keys, as they are and with
their TTLs, to an etcd for an ordinary apiserver, and overwrites none.`,
		Example: `  logbook export ./data > all.json
  logbook export ./data deployments,configmaps -n prod -o yaml
  logbook export ./data --at 1200 | logbook import ./as-it-was -
  logbook export ./data --etcd-servers http://127.0.0.1:2379`,
		Args: e.to.arguments(arguments(1, 2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.read(args[0], func(db *store.DB) error {
				if e.to.chosen() {
					return e.to.connect(func(config etcd.Config) error { return e.exportToEtcd(cmd.Context(), db, config) })
				}
				return e.export(cmd.Context(), db, args[1:])
			})
		},
	}
	e.selection.addFlags(cmd, metav1.NamespaceAll)
	e.format.addFlag(cmd)
	e.to.addFlags(cmd, "/registry/")
	cmd.Flags().StringVar(&e.at, "at", "", "export the database as it was at this `version`")
	cmd.Flags().BoolVar(&e.partial, "skip-encrypted", false, "leave out the resources that an apiserver encrypts, instead of failing")
	return cmd
}

func (e *exportOptions) export(ctx context.Context, db *store.DB, args []string) error {
	q := e.selection.query(args)
	q.At = e.at
	if len(args) == 0 {
		if err := e.noteUncatalogued(ctx, db); err != nil {
			return err
		}
	}
	if e.partial {
		if err := e.skipEncrypted(ctx, db, &q); err != nil {
			return err
		}
	}
	progress := e.startProgress("Exporting")
	defer progress.stop()
	return printList(e.console, e.format, objectMaps(counting(dynamic.Objects(ctx, db, q), progress)))
}

func (e *exportOptions) exportToEtcd(ctx context.Context, db *store.DB, to etcd.Config) error {
	progress := e.startProgress("Exporting")
	objects, err := etcd.Export(ctx, db, to)
	progress.stop()
	if err != nil {
		return err
	}
	e.say("Exported %s to %s on etcd. They have new versions, so restart the clients.", counted(int64(objects), "object"), to.Prefix)
	return nil
}
