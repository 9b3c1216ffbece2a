package dynamic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/kube/builtin"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// correction replaces a resource that an earlier import guessed with the one that a CRD defines.
type correction struct {
	guessed, defined Resource
}

// move takes a stored object to its key in the corrected resource.
type move struct {
	from   *record.Record
	value  []byte // nil if the import deletes the object
	expiry int64
}

// correctGuesses plans the corrections that the CRDs among the entries call for.
func (im *importer) correctGuesses(ctx context.Context) error {
	for _, kind := range im.newlyDefined {
		names, _ := im.knownNames(kind)
		for _, r := range im.resourcesOf(kind) {
			if r.Name == names.Name && r.ClusterScoped != names.Namespaced || !im.looksGuessed(r) {
				continue
			}
			defined, err := im.correct(ctx, r)
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case err != nil:
				im.warn("%s stays %v, and %s, though its CRD says otherwise: %v", r.Kind, r, scopeText(r), err)
			default:
				im.warn("%s was taken to be %v, and %s. By its CRD it is now %v, and %s", r.Kind, r, scopeText(r), defined, scopeText(defined))
			}
		}
	}
	return nil
}

// looksGuessed reports whether an import could have made r with no CRD. Earlier
// releases took apimachinery's guess as it is.
func (im *importer) looksGuessed(r Resource) bool {
	_, isBuiltIn := builtins()[r.groupKind()]
	earlierGuess, _ := meta.UnsafeGuessKindToResource(r.groupKind().WithVersion(""))
	return !isBuiltIn && !r.Encrypted && r.KeyPrefix == im.homeOf(r) && (r.Name == builtin.GuessPlural(r.Kind) || r.Name == earlierGuess.Resource)
}

// correct plans one correction. After an error it has planned nothing.
func (im *importer) correct(ctx context.Context, guessed Resource) (defined Resource, err error) {
	names, _ := im.knownNames(guessed.groupKind())
	if !guessed.ClusterScoped && !names.Namespaced {
		return defined, errors.New("the stored objects would lose their namespaces")
	}
	defined = guessed
	defined.Name, defined.ClusterScoped = names.Name, !names.Namespaced
	defined.KeyPrefix = im.homeOf(defined)
	if err := checkResourceNames(defined); err != nil {
		return defined, err
	}
	others := im.matching(func(r Resource) bool { return r != guessed })
	i := slices.IndexFunc(others, func(r Resource) bool { return r.KeyPrefix == defined.KeyPrefix })
	if i >= 0 && others[i] != defined {
		return defined, fmt.Errorf("the database has other %v already", defined)
	}
	moves, err := im.planMoves(ctx, guessed, defined)
	if err != nil {
		return defined, err
	}

	maps.Copy(im.moves, moves)
	im.corrections = append(im.corrections, correction{guessed, defined})
	im.resources = others
	if i < 0 {
		im.resources = append(im.resources, defined)
	}
	if i < 0 && defined.KeyPrefix != guessed.KeyPrefix {
		im.added[defined.KeyPrefix] = defined.description()
	}
	return defined, nil
}

func (im *importer) planMoves(ctx context.Context, from, to Resource) (map[string]*move, error) {
	moves := map[string]*move{}
	for stored, err := range im.records.Scan(ctx, mvcc.Scope{Key: from.KeyPrefix}, "", im.records.State().Head, 0) {
		if err != nil {
			return nil, err
		}
		obj, err := objectIn(stored)
		if err != nil {
			return nil, err
		}
		if !to.ClusterScoped {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), im.options.Namespace))
		}
		if err := to.description().CheckNames(obj); err != nil {
			return nil, err
		}
		key := to.key(obj.GetNamespace(), obj.GetName())
		if key == stored.Key {
			continue
		}
		if im.records.Peek(key) != nil {
			return nil, fmt.Errorf("%v has an object named %q too", to, obj.GetName())
		}
		value, err := encode(obj)
		if err != nil {
			return nil, err
		}
		moves[key] = &move{from: stored, value: value, expiry: stored.Expiry}
	}
	return moves, nil
}

func (im *importer) moveOps() (ops []mvcc.Op) {
	for _, key := range slices.Sorted(maps.Keys(im.moves)) {
		m := im.moves[key]
		ops = append(ops, mvcc.Op{Action: mvcc.Delete, Key: m.from.Key, Expect: m.from.Rev})
		if m.value != nil {
			ops = append(ops, mvcc.Op{Action: mvcc.Put, Key: key, Value: m.value, Expiry: m.expiry})
		}
	}
	return ops
}

// commitCorrections takes the guesses out of the catalogue, once their objects have
// moved. If it does not get that far, the next import of the CRD does.
func (im *importer) commitCorrections(ctx context.Context) {
	if len(im.corrections) == 0 {
		return
	}
	err := im.store.Transact(context.WithoutCancel(ctx), func(tx *objects.Tx) error {
		for _, c := range im.corrections {
			entry := catalogue.Entry(c.guessed.KeyPrefix, c.defined.description().ServedAt(c.guessed.KeyPrefix))
			if c.defined.KeyPrefix != c.guessed.KeyPrefix {
				entry.Value = nil
			}
			tx.SetMeta(entry.Key, entry.Value)
		}
		return nil
	})
	if err != nil {
		im.warn("the objects have moved, but the guessed resources are still listed, so import the CRDs again: %v", err)
	}
}
