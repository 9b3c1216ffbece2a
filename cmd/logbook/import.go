package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/etcd"
)

type importer struct {
	*console
	options dynamic.ImportOptions
	reader  dynamic.Reader
	kind    string
	expiry  expiry
	from    cluster
}

func importCommand(c *console) *cobra.Command {
	im := &importer{console: c}
	cmd := &cobra.Command{
		Use:   "import DIR FILE...",
		Short: "Store the objects that kubectl saved, all or nothing",
		Long: `Store the objects in files that kubectl saved: JSON or YAML, as lists, documents,
watch streams or a cluster-info dump. The file "-" is standard input. Of a folder,
the files named *.json, *.yaml and *.yml are read. If DIR is new or empty, a
database is created there. After an error, nothing has been imported.

Events need not state their kind. For other objects that do not, pass --kind.

Objects keep their UIDs and get new resourceVersions. If an object comes several
times, the last counts; if that is a DELETED event, it is left out.

With --etcd-servers there is no FILE: it copies the keys of a stopped apiserver, as
they are, with their versions and TTLs. DIR must then be new or empty.`,
		Example: `  kubectl get events -A -o json | logbook import ./data -
  logbook import ./data crds.yaml widgets.yaml -n prod
  logbook import ./data -R ./must-gather
  logbook import ./data pods.jsonl --kind Pod
  logbook import ./data watched.json --replace --keep-deleted
  logbook import ./data flunders.yaml --key-prefix /registry/wardle.example.com
  logbook import ./data --etcd-servers http://127.0.0.1:2379`,
		Args: im.from.arguments(arguments(2, math.MaxInt)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if im.from.chosen() {
				return im.from.connect(func(config etcd.Config) error { return im.importEtcd(cmd.Context(), config, args[0]) })
			}
			return im.importFiles(cmd.Context(), args[0], args[1:])
		},
	}
	im.from.addFlags(cmd, apiserverPrefix)
	im.expiry.addFlag(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&im.options.Namespace, "namespace", "n", metav1.NamespaceDefault, "the namespace of the objects that have none")
	flags.BoolVarP(&im.reader.Recursive, "recursive", "R", false, "read the subfolders of a folder too")
	flags.StringVar(&im.kind, "kind", "", "the kind of the objects that state none, such as Pod or Widget.v1.example.com")
	flags.BoolVar(&im.options.Replace, "replace", false, "change and delete objects that are already stored")
	flags.BoolVar(&im.options.KeepDeleted, "keep-deleted", false, "store the object of a DELETED event like any other")
	flags.StringVar(&im.options.KeyPrefix, "key-prefix", "", "the `prefix` of the apiserver that is to serve the objects (default where their resource is, or /registry)")
	flags.DurationVar(&im.options.TTL, "ttl", 0, "delete the imported objects after this long (default never)")
	return cmd
}

func (im *importer) importEtcd(ctx context.Context, from etcd.Config, dir string) error {
	progress := im.startProgress("Importing")
	objects, err := etcd.Import(ctx, from, dir)
	progress.stop()
	if err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	im.say("Imported %s from %s on etcd.", counted(int64(objects), "object"), from.Prefix)
	return nil
}

func (im *importer) importFiles(ctx context.Context, dir string, files []string) error {
	if im.options.TTL < 0 {
		return usagef("--ttl must be positive")
	}
	if im.kind != "" {
		kind, err := dynamic.ParseKind(im.kind)
		if err != nil {
			return usagef("--kind: %v", err)
		}
		im.reader.Kind = kind
	}
	defer limitHeapGrowth(heapGrowthWhileReading)()

	if isNew(dir) {
		report, err := im.run(ctx, files, func(entries entries) (dynamic.ImportReport, error) {
			return dynamic.ImportNew(ctx, dir, entries, im.options)
		})
		if err == nil {
			im.summarize(report, rv.FromRevision(1+report.Created)) // an empty database is at 1
		}
		return err
	}
	if err := im.read(dir, func(db *store.DB) error { return im.expiry.check(ctx, db) }); err != nil {
		return err
	}
	return im.write(dir, func(db *store.DB) error {
		report, err := im.run(ctx, files, func(entries entries) (dynamic.ImportReport, error) {
			return dynamic.Import(ctx, db, entries, im.options)
		})
		if err == nil {
			im.summarize(report, db.Stats().Revision)
		}
		return err
	})
}

// isNew reports whether dir is absent, empty, or has only what an unfinished import left.
func isNew(dir string) bool {
	present, err := os.ReadDir(dir)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	var names []string
	for _, entry := range present {
		if entry.Name() != "lock" && entry.Name() != "lost+found" { // the latter is on every new volume
			names = append(names, entry.Name())
		}
	}
	return len(names) == 0 || slices.Contains(names, "logbook.db.part") && !slices.Contains(names, "logbook.db")
}

// An import holds all its objects until it commits, and by default the heap grows to twice that.
// These let it grow by so many percent. The commit holds the most, and makes the least garbage.
const heapGrowthWhileReading, heapGrowthWhileCommitting = 20, 8

// limitHeapGrowth trades time for memory, unless GOGC is set.
func limitHeapGrowth(percent int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}

type entries = iter.Seq2[dynamic.Entry, error]

func (im *importer) run(ctx context.Context, files []string, save func(entries) (dynamic.ImportReport, error)) (dynamic.ImportReport, error) {
	progress := im.startProgress("Importing")
	defer progress.stop()
	report, err := save(counting(im.entries(ctx, files), progress))
	return report, im.explain(err)
}

func (im *importer) explain(err error) error {
	switch {
	case err == nil || errors.Is(err, store.ErrUnknownOutcome):
		return err
	case apierrors.IsConflict(err):
		return fmt.Errorf("nothing was imported: %w; pass --replace to allow that", err)
	case errors.Is(err, dynamic.ErrNoKind) && im.kind == "":
		return fmt.Errorf("nothing was imported: %w; if the file states none, pass --kind", err)
	}
	return fmt.Errorf("nothing was imported: %w", err)
}

func (im *importer) summarize(report dynamic.ImportReport, version rv.Version) {
	for _, warning := range report.Warnings {
		im.note("Warning: %s.", warning)
	}
	im.say("%s. The database is at version %v.", summary(report), version)
}

func (im *importer) entries(ctx context.Context, files []string) entries {
	return func(yield func(dynamic.Entry, error) bool) {
		for _, file := range files {
			for entry, err := range im.entriesOf(ctx, file) {
				if !yield(entry, err) {
					return
				}
			}
		}
		limitHeapGrowth(heapGrowthWhileCommitting) // importFiles restores it
	}
}

func (im *importer) entriesOf(ctx context.Context, file string) entries {
	if info, err := os.Stat(file); err == nil && info.IsDir() && file != "-" {
		return im.reader.ReadPath(file)
	}
	name, content, err := im.readFile(ctx, file)
	if err != nil {
		return func(yield func(dynamic.Entry, error) bool) { yield(dynamic.Entry{}, err) }
	}
	return im.reader.Read(name, content)
}

// readFile gives up when ctx ends, as a pipe or a terminal may never.
func (im *importer) readFile(ctx context.Context, file string) (name string, content []byte, err error) {
	name, read := file, func() ([]byte, error) { return os.ReadFile(file) }
	if file == "-" {
		name, read = "stdin", func() ([]byte, error) { return io.ReadAll(im.in) }
	}
	type result struct {
		content []byte
		err     error
	}
	done := make(chan result, 1)
	go func() {
		content, err := read()
		done <- result{content, err}
	}()
	select {
	case r := <-done:
		return name, r.content, r.err
	case <-ctx.Done():
		return name, nil, ctx.Err()
	}
}

func summary(report dynamic.ImportReport) string {
	parts := []string{"Created " + counted(report.Created, "object")}
	for _, part := range []struct {
		n    int64
		what string
	}{
		{report.Replaced, "replaced"}, {report.Deleted, "deleted"}, {report.Unchanged, "already stored"},
		{report.Superseded, "superseded by later entries"}, {report.Gone, "left out as DELETED"},
	} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprint(part.n, " ", part.what))
		}
	}
	return strings.Join(parts, "; ")
}
