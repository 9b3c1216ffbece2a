package store

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/kube/etcdkeys"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Conversion reads as a T the objects that are stored in another API version. [ConvertFrom] makes one.
type Conversion[T codec.Object] struct {
	apiVersion string
	newDecoder func(schema.GroupVersionKind) (oldDecoder[T], error)
}

// oldDecoder fails for data of any other version than its own. It returns the function that converts what it has decoded.
type oldDecoder[T codec.Object] func(data []byte) (convert func() (T, error), err error)

// ConvertFrom returns the conversion for [Resource.Conversions] of the objects that are stored as apiVersion.
// convert must copy the ObjectMeta, and depend on its argument alone. It may be called from any goroutine.
func ConvertFrom[Old, T codec.Object](apiVersion string, convert func(Old) (T, error)) Conversion[T] {
	if convert == nil {
		return Conversion[T]{}
	}
	return Conversion[T]{apiVersion, func(kind schema.GroupVersionKind) (oldDecoder[T], error) {
		oldCodec, err := codec.New[Old](kind, codec.Auto)
		return func(data []byte) (func() (T, error), error) {
			old, err := oldCodec.Decode(data)
			return func() (T, error) { return convertOne(old, convert) }, err
		}, err
	}}
}

func convertOne[Old, T codec.Object](old Old, convert func(Old) (T, error)) (T, error) {
	namespace, name, uid := old.GetNamespace(), old.GetName(), old.GetUID()
	from := old.GetObjectKind().GroupVersionKind().GroupVersion()
	obj, err := convert(old)
	if err == nil && (reflect.ValueOf(obj).IsNil() || obj.GetNamespace() != namespace || obj.GetName() != name || obj.GetUID() != uid) {
		err = errors.New("it must return an object that has the ObjectMeta of the old one")
	}
	if err != nil {
		return obj, fmt.Errorf("the conversion from %v: %w", from, err)
	}
	return obj, nil
}

// versions is the codec of a collection's own API version, and the decoders of those that it converts.
type versions[T codec.Object] struct {
	*codec.Codec[T]
	kind schema.GroupVersionKind
	old  []oldDecoder[T]
}

func newVersions[T codec.Object](own *codec.Codec[T], conversions []Conversion[T]) (*versions[T], error) {
	v := &versions[T]{Codec: own, kind: own.Empty().GetObjectKind().GroupVersionKind()}
	seen := map[schema.GroupVersion]bool{v.kind.GroupVersion(): true}
	for _, conversion := range conversions {
		if conversion.newDecoder == nil {
			return nil, errors.New("each of the Conversions must be made by ConvertFrom, with a function")
		}
		version, err := schema.ParseGroupVersion(conversion.apiVersion)
		if err != nil || version.Version == "" || seen[version] {
			return nil, fmt.Errorf("there is a conversion from %q, which must be an API version other than the collection's own, and be named once", conversion.apiVersion)
		}
		seen[version] = true
		decode, err := conversion.newDecoder(version.WithKind(v.kind.Kind))
		if err != nil {
			return nil, err
		}
		v.old = append(v.old, decode)
	}
	return v, nil
}

// simplest returns the plain codec where that will do, as collections can share what it decodes.
func (v *versions[T]) simplest() Codec[T] {
	if len(v.old) == 0 {
		return v.Codec
	}
	return v
}

// Decode reads every version.
func (v *versions[T]) Decode(data []byte) (T, error) {
	obj, convert, err := v.decode(data)
	if convert == nil {
		return obj, err
	}
	obj, err = convert()
	if err == nil {
		obj.GetObjectKind().SetGroupVersionKind(v.kind)
	}
	return obj, err
}

// decode returns the object if data is of the collection's own version, and otherwise what converts it.
func (v *versions[T]) decode(data []byte) (obj T, convert func() (T, error), err error) {
	obj, err = v.Codec.Decode(data)
	for i := 0; err != nil && i < len(v.old); i++ {
		if convert, err := v.old[i](data); err == nil {
			return obj, convert, nil
		}
	}
	return obj, nil, err
}

// checkStoredVersions refuses to open objects that the collection cannot read: it could not change them,
// and what it added would be as unreadable to the program that can. It looks at them only if the
// catalogue says that they may be of another version, and then notes there what it has found.
func (c *Collection[T]) checkStoredVersions(ctx context.Context) error {
	known := c.handle.Catalogued()
	isUniform := !known.Mixed && known.Group == c.versions.kind.Group && known.Version == c.versions.kind.Version
	if isUniform || known.Version == "" || known.Encrypted || c.store.Tasks().ReadOnly() {
		return nil
	}
	mixed := false
	for r, err := range c.store.Records().ScanLive(ctx, mvcc.Scope{Key: c.resource.KeyPrefix}) {
		if err != nil {
			return err
		}
		stored := etcdkeys.Header(r.Value).APIVersion
		if stored == "" || stored == c.resource.APIVersion { // a damaged object fails only those who read it
			continue
		}
		if !slices.ContainsFunc(c.resource.Conversions, func(c Conversion[T]) bool { return c.apiVersion == stored }) {
			return fmt.Errorf("%q cannot be read as %s, as it is stored as %.256q: open it as that, or set Resource.Conversions", r.Key, c.resource.APIVersion, stored)
		}
		mixed = true
	}
	return c.handle.NoteStoredVersion(ctx, mixed)
}

// Rewrite stores again, in the collection's own API version, each object that it reads through one of
// its [Resource.Conversions], and returns how many it did. Each is a MODIFIED, and keeps its TTL's deadline.
//
// It works in small transactions, beside other writes. If it is interrupted, call it again. An object that
// cannot be converted does not stop the others; the error counts those, and names one. Once it has
// succeeded and the history before it has been compacted, the conversions are no longer needed.
func (c *Collection[T]) Rewrite(ctx context.Context) (rewritten int, err error) {
	if c.versions == nil {
		return 0, errors.New("a collection with a Codec of its own has no Conversions to rewrite by")
	}
	if err := c.store.Tasks().CheckWritable(ctx); err != nil {
		return 0, err
	}
	rewritten, err = c.store.RewriteStale(ctx, c.resource.KeyPrefix, upgrader[T]{c.versions})
	if err != nil {
		return rewritten, err
	}
	return rewritten, c.handle.NoteStoredVersion(ctx, false)
}

// upgrader is the transformer for which the objects of other versions are stale.
type upgrader[T codec.Object] struct {
	versions *versions[T]
}

func (u upgrader[T]) FromStorage(_ context.Context, _ string, stored []byte) (upgraded []byte, stale bool, _ error) {
	if _, convert, err := u.versions.decode(stored); convert == nil {
		return nil, false, err
	}
	obj, err := u.versions.Decode(stored)
	if err == nil {
		upgraded, err = u.versions.Encode(obj)
	}
	if err == nil {
		_, err = u.versions.Codec.Decode(upgraded) // as for any write, it must read back
	}
	return upgraded, true, err
}

func (upgrader[T]) ToStorage(_ context.Context, _ string, upgraded []byte) ([]byte, error) {
	return upgraded, nil
}
