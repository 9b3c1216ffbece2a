package options

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/serving"
)

const (
	rewriteInterval      = 5 * time.Second
	rewriteRetryInterval = 5 * time.Minute // a retry reads every object again
	probeText            = "{}"
)

// rewriter is [EncryptionOptions.Rewrite]. A change of key takes it through three steps:
//
//  1. store again each object that is not under the new key;
//  2. wait until the retention has passed, so that no watcher has to list again;
//  3. compact the old versions, and shrink the files, which leaves none of their bytes.
//
// It keeps nothing across a restart, and so takes all three at each start: that
// no live object is stale says nothing about history and free pages.
type rewriter struct {
	db           *store.DB
	inside       *objects.Store
	served       *servedResources
	transformers value.ResourceTransformers
	retention    time.Duration
	hasFiles     bool

	// probes has, by prefix, a value that was sealed just before the resource was last
	// rewritten. The key has changed once that is stale, be it by a reload or in a key service.
	probes map[string][]byte

	// Old versions may be left up to this revision, until this time. It is 0 if there are none.
	oldThrough int64
	purgeAt    time.Time
}

func startRewriter(config *server.Config, db *store.DB, database *serving.Options) error {
	inside, err := access.Store(db)
	if err != nil {
		return err
	}
	r := &rewriter{
		db: db, inside: inside, transformers: config.ResourceTransformers, retention: database.Retention, hasFiles: database.Directory != "",
		served: &servedResources{RESTOptionsGetter: config.RESTOptionsGetter, byPrefix: map[string]schema.GroupResource{}},
		probes: map[string][]byte{},
	}
	config.RESTOptionsGetter = r.served
	_, err = inside.Tasks().Go(context.Background(), r.run)
	return err
}

func (r *rewriter) run(ctx context.Context) {
	tasks := r.inside.Tasks()
	for pause := rewriteInterval; ; {
		select {
		case <-tasks.After(pause):
		case <-ctx.Done():
			return
		}
		if err := r.step(ctx); err == nil {
			pause = rewriteInterval
		} else if tasks.CheckOpen(ctx) == nil {
			tasks.Reporter().Warn("the rewrite under the current encryption keys is not finished; it will be retried", err)
			pause = min(2*pause, rewriteRetryInterval)
		}
	}
}

func (r *rewriter) step(ctx context.Context) error {
	// Before a purge it looks at everything again, for a write that was under way when the key changed.
	purging := r.isPurgeDue()
	resources, err := r.resources()
	for _, prefix := range slices.Sorted(maps.Keys(resources)) {
		t := transformer{r.transformers.TransformerForResource(resources[prefix])}
		if keyChanged := r.hasKeyChanged(ctx, prefix, t); keyChanged || purging {
			err = errors.Join(err, r.rewrite(ctx, prefix, t, keyChanged))
		}
	}
	if err != nil || !purging || !r.isPurgeDue() {
		return err
	}
	return r.purge(ctx, resources)
}

// resources adds those that were encrypted in an earlier run, as a CRD's storage is made only at its first request.
func (r *rewriter) resources() (map[string]schema.GroupResource, error) {
	resources := r.served.all()
	catalogue, err := r.inside.Catalogue()
	for prefix, d := range catalogue {
		if _, isServed := resources[prefix]; d.Encrypted && !isServed {
			resources[prefix] = schema.GroupResource{Group: d.Group, Resource: d.Resource}
		}
	}
	return resources, err
}

func (r *rewriter) hasKeyChanged(ctx context.Context, prefix string, t objects.Transformer) bool {
	probe, found := r.probes[prefix]
	if !found {
		return true
	}
	_, stale, err := t.FromStorage(ctx, prefix, probe)
	return stale || err != nil
}

func (r *rewriter) rewrite(ctx context.Context, prefix string, t objects.Transformer, keyChanged bool) error {
	probe, err := t.ToStorage(ctx, prefix, []byte(probeText))
	if err != nil {
		return err
	}
	encrypts := string(probe) != probeText
	tasks := r.inside.Tasks()
	mark := sync.OnceValue(func() error { return r.inside.MarkEncrypted(ctx, prefix) })
	rewritten, err := r.inside.RewriteStale(ctx, prefix, marking{t, mark})
	if rewritten > 0 || keyChanged && encrypts {
		r.oldThrough, r.purgeAt = r.inside.Records().State().Head, tasks.Now().Add(r.retention)
	}
	if rewritten > 0 {
		tasks.Reporter().Info("rewrote objects under the current encryption key", "prefix", prefix, "objects", rewritten)
	}
	if err == nil {
		r.probes[prefix] = probe
	}
	return err
}

// marking calls mark before it returns an encrypted value. The probe cannot tell beforehand, as a reload may come during a rewrite.
type marking struct {
	objects.Transformer
	mark func() error
}

func (m marking) ToStorage(ctx context.Context, key string, plain []byte) ([]byte, error) {
	stored, err := m.Transformer.ToStorage(ctx, key, plain)
	if err == nil && !bytes.Equal(stored, plain) {
		err = m.mark()
	}
	return stored, err
}

// isPurgeDue is also true once someone has compacted that far, so that an operator need not wait.
func (r *rewriter) isPurgeDue() bool {
	return r.oldThrough != 0 && (r.inside.Records().State().Floor >= r.oldThrough || !r.inside.Tasks().Now().Before(r.purgeAt))
}

func (r *rewriter) purge(ctx context.Context, rewritten map[string]schema.GroupResource) error {
	if err := r.inside.Compact(ctx, r.oldThrough); err != nil {
		return err
	}
	left := "etcd keeps the old versions until it is compacted and defragmented"
	if r.hasFiles {
		if err := r.db.Shrink(ctx); err != nil {
			return err
		}
		left = "the files hold no old version"
	}
	r.oldThrough = 0
	r.inside.Tasks().Reporter().Info("the rewrite under the current encryption keys is finished, and "+left, "stillPlaintext", r.leftOut(ctx, rewritten))
	return nil
}

// leftOut returns the prefixes of the resources that the config would encrypt, but the server has not been seen to serve.
func (r *rewriter) leftOut(ctx context.Context, rewritten map[string]schema.GroupResource) (prefixes []string) {
	catalogue, _ := r.inside.Catalogue() // the step has just read it
	for _, prefix := range slices.Sorted(maps.Keys(catalogue)) {
		if _, done := rewritten[prefix]; done {
			continue
		}
		resource := schema.GroupResource{Group: catalogue[prefix].Group, Resource: catalogue[prefix].Resource}
		probe, err := transformer{r.transformers.TransformerForResource(resource)}.ToStorage(ctx, prefix, []byte(probeText))
		if err != nil || string(probe) != probeText {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// transformer authenticates a value by its whole key, as the server's storage does.
type transformer struct {
	value.Transformer
}

func (t transformer) ToStorage(ctx context.Context, key string, plain []byte) ([]byte, error) {
	return t.TransformToStorage(ctx, plain, value.DefaultContext(key))
}

// FromStorage passes a copy, as some transformers decrypt in place.
func (t transformer) FromStorage(ctx context.Context, key string, stored []byte) ([]byte, bool, error) {
	return t.TransformFromStorage(ctx, bytes.Clone(stored), value.DefaultContext(key))
}
