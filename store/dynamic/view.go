package dynamic

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/kube/etcdkeys"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// View reads a database: a DB of this process, from [ViewOf], or one that another
// process has open, from admin.Dial. It holds nothing, and needs no closing.
type View struct {
	sourceBox

	// KeyPrefix, if set, leaves out the resources that are not under it. Give an
	// apiserver's prefix to see what that server does.
	KeyPrefix string
	// Warn, if set, is told of each resource that is read and is at several key prefixes.
	Warn func(message string)
}

type sourceBox = access.SourceBox

// ViewOf returns a view of all of db.
func ViewOf(db *store.DB) (v View) {
	if local, err := source.Local(db); err == nil { // otherwise each call of v fails
		access.SetSource(&v, local)
	}
	return v
}

func (v View) source() (source.Source, error) {
	if s := access.Source(&v); s != nil {
		return s, nil
	}
	return nil, errors.New("it needs a DB from Open or OpenMemory")
}

// Stats returns what [store.DB.Stats] does, whatever the view's KeyPrefix.
func (v View) Stats(ctx context.Context) (store.Stats, error) {
	s, err := v.source()
	if err != nil {
		return store.Stats{}, err
	}
	return s.Stats(ctx)
}

// database is what one call knows of its view.
type database struct {
	source    source.Source
	state     record.State // as the call began
	described map[string]catalogue.Description
	resources []Resource // without the counts and TTL, which measure adds
	crds      crdsByKind // nil until storedCRDs has read them
	onWarning func(message string)
}

func (v View) inspect(ctx context.Context) (*database, error) {
	s, err := v.source()
	if err := cmp.Or(err, checkKeyPrefix(v.KeyPrefix)); err != nil {
		return nil, err
	}
	d := &database{source: s, onWarning: v.Warn}
	d.state, err = s.State(ctx)
	if err != nil {
		return nil, err
	}
	d.described, err = s.Catalogue(ctx) // second, so that it has every resource that the head has
	if err != nil {
		return nil, err
	}
	for prefix, entry := range d.described {
		if entry.Version == "" { // an earlier import from etcd named each resource after its keys
			entry.Resource = etcdkeys.Plural(entry.Resource, entry.Kind)
		}
		d.resources = append(d.resources, Resource{
			Group: entry.Group, Version: entry.Version, Name: entry.Resource, Kind: entry.Kind,
			ClusterScoped: !entry.Namespaced, Encrypted: entry.Encrypted, KeyPrefix: prefix,
		})
	}
	slices.SortFunc(d.resources, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(b.precedence(), a.precedence()), cmp.Compare(a.String(), b.String()), cmp.Compare(a.KeyPrefix, b.KeyPrefix))
	})
	if v.KeyPrefix != "" {
		return d, d.keepUnder(v.KeyPrefix)
	}
	return d, nil
}

// scan yields all the objects of r.
func (d *database) scan(ctx context.Context, r Resource) iter.Seq2[*record.Record, error] {
	return d.source.Scan(ctx, mvcc.Scope{Key: r.KeyPrefix}, "", d.state.Head)
}
