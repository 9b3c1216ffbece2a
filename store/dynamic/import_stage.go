package dynamic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// stagedObject is an entry that has been checked. It is kept as JSON, which takes a
// fraction of the memory.
type stagedObject struct {
	kind               *stagedKind
	version, namespace string
	name, generateName string
	key                string // once its kind has a resource
	data               []byte
	hasIdentity        bool // data has its name, UID and creation time
	deleted            bool
	position           string
}

func (o *stagedObject) wrap(err error) error {
	return fmt.Errorf("%s: %s %.64q: %w", o.position, o.kind.Kind, o.name, err)
}

// stagedKind is what the objects of one kind have in common.
type stagedKind struct {
	schema.GroupKind
	version      string // empty if they differ
	namespaced   bool   // one of them has a namespace
	warned       bool   // of unknown fields
	resource     Resource
	firstWritten *stagedObject
}

func (im *importer) stage(ctx context.Context, entries iter.Seq2[Entry, error]) error {
	for entry, err := range entries {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if entry.Position == "" {
			entry.Position = fmt.Sprint("entry ", len(im.staged)+1)
		}
		if entry.Object == nil || entry.Object.GetKind() == "" || entry.Object.GroupVersionKind().Version == "" {
			return badRequest("%s: the object needs an apiVersion and a kind", entry.Position)
		}
		if err := im.stageEntry(entry); err != nil {
			return badRequest("%s: %s %.64q: %v", entry.Position, entry.Object.GetKind(), entry.Object.GetName(), err)
		}
		if entry.Warning != "" {
			im.warnOfEntry(entry.Warning)
		}
	}
	if more := im.entryWarnings - maxEntryWarnings; more > 0 {
		im.warn("%d more objects have such warnings", more)
	}
	return nil
}

// maxEntryWarnings keeps a chart that repeats a label in every object from drowning the other warnings.
const maxEntryWarnings = 10

func (im *importer) warnOfEntry(warning string) {
	im.entryWarnings++
	if im.entryWarnings <= maxEntryWarnings {
		im.warn("%s", warning)
	}
}

func definedKind(crd *unstructured.Unstructured) (kind schema.GroupKind) {
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return kind
}

func (im *importer) stageEntry(entry Entry) error {
	obj := entry.Object
	if len(validation.IsDNS1035Label(obj.GroupVersionKind().Version)) > 0 {
		return fmt.Errorf(`its apiVersion is %.64q, and must be like "v1" or "example.com/v1"`, obj.GetAPIVersion())
	}
	data, err := encode(obj)
	if err != nil {
		return err
	}
	unknownField, err := checkTypes(obj.GroupVersionKind(), data)
	if err != nil {
		return err
	}
	if convert := im.conversionFor(obj); convert != nil {
		if unknownField != nil {
			return fmt.Errorf("it is stored as another API version, which would lose its %w", unknownField)
		}
		obj, err = convert(obj)
		if err != nil {
			return err
		}
		data, err = encode(obj)
		if err != nil {
			return err
		}
	}
	if obj.GetName() == "" && obj.GetGenerateName() == "" {
		return errors.New("it has no metadata.name")
	}
	if obj.GroupVersionKind().GroupKind() == definitionKind {
		if err := im.defined.add(obj); err != nil {
			return err
		}
		if !entry.Deleted {
			im.newlyDefined = append(im.newlyDefined, definedKind(obj))
		}
	}

	k := im.stageKind(obj)
	if unknownField != nil && !k.warned {
		k.warned = true
		im.warn("%s: %s %.64q has the %v. Such fields are stored, but a typed reader ignores them, and drops them if it writes the object",
			entry.Position, obj.GetKind(), obj.GetName(), unknownField)
	}
	im.staged = append(im.staged, &stagedObject{
		kind: k, version: obj.GroupVersionKind().Version, namespace: obj.GetNamespace(), name: obj.GetName(), generateName: obj.GetGenerateName(), data: data,
		hasIdentity: obj.GetUID() != "" && !obj.GetCreationTimestamp().Time.IsZero(),
		deleted:     entry.Deleted && !im.options.KeepDeleted, position: entry.Position,
	})
	return nil
}

// conversionFor returns nil for an object that is stored in its own API version.
func (im *importer) conversionFor(obj *unstructured.Unstructured) func(*unstructured.Unstructured) (*unstructured.Unstructured, error) {
	switch kind := obj.GroupVersionKind(); {
	case isOldDefinition(obj):
		return asV1Definition
	case kind.GroupKind() == v1EventKind && scheme().Recognizes(kind) && !im.keepsV1EventsApart():
		return asCoreEvent
	}
	return nil
}

// keepsV1EventsApart reports whether a plain collection of events.k8s.io has been opened.
func (im *importer) keepsV1EventsApart() bool {
	return len(im.matching(func(r Resource) bool { return r.groupKind() == v1EventKind && r.KeyPrefix == im.homeOf(r) })) > 0
}

func (im *importer) stageKind(obj *unstructured.Unstructured) *stagedKind {
	kind := obj.GroupVersionKind()
	k := im.kinds[kind.GroupKind()]
	if k == nil {
		k = &stagedKind{GroupKind: kind.GroupKind(), version: kind.Version}
		im.kinds[k.GroupKind] = k
	}
	if k.version != kind.Version {
		k.version = ""
	}
	k.namespaced = k.namespaced || obj.GetNamespace() != ""
	return k
}
