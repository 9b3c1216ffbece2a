package kinds

import (
	"fmt"
	"io"
	"slices"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// schemas are those of a CRD's versions.
type schemas map[schema.GroupVersionKind]*structural.Structural

// Default fills in the schema's defaults.
func (s schemas) Default(obj runtime.Object) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		defaulting.Default(u.Object, s[u.GroupVersionKind()])
	}
}

// prune removes what the schema does not have, and returns the paths of that.
func (s schemas) prune(u *unstructured.Unstructured) (unknown []string, err error) {
	own := s[u.GroupVersionKind()]
	if own == nil { // another kind, which validation refuses
		return nil, nil
	}
	unknown = pruning.PruneWithOptions(u.Object, own, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(u.Object, own)
	problem, inMetadata := objectmeta.CoerceWithOptions(nil, u.Object, own, true, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if problem != nil {
		return nil, problem
	}
	return append(inMetadata, unknown...), nil
}

// customSerializer prunes and defaults what it decodes. It never has to convert,
// as the storage gives objects in the version of the request.
type customSerializer struct {
	schemas schemas
}

// textFormats are those that a custom resource can be in. Its metadata alone can be protobuf too.
func textFormats() []runtime.SerializerInfo {
	return slices.DeleteFunc(slices.Clone(Codecs().SupportedMediaTypes()), func(format runtime.SerializerInfo) bool { return !format.EncodesAsText })
}

func (customSerializer) SupportedMediaTypes() []runtime.SerializerInfo {
	return Codecs().SupportedMediaTypes()
}

func (customSerializer) EncoderForVersion(encoder runtime.Encoder, version runtime.GroupVersioner) runtime.Encoder {
	return customEncoder{Codecs().EncoderForVersion(encoder, version), encoder}
}

// customEncoder leaves only a Status, a Table or bare metadata to the scheme, which knows no custom version.
type customEncoder struct {
	runtime.Encoder
	plain runtime.Encoder
}

func (e customEncoder) Encode(obj runtime.Object, w io.Writer) error {
	switch obj := obj.(type) {
	case runtime.Unstructured, *metav1.WatchEvent:
		return e.plain.Encode(obj, w)
	case runtime.CacheableObject:
		return obj.CacheEncode(e.Identifier(), e.Encode, w)
	}
	return e.Encoder.Encode(obj, w)
}

func (s customSerializer) DecoderToVersion(decoder runtime.Decoder, _ runtime.GroupVersioner) runtime.Decoder {
	return pruningDecoder{decoder, s.schemas}
}

type pruningDecoder struct {
	runtime.Decoder
	schemas schemas
}

func (d pruningDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, kind, err := d.Decoder.Decode(data, defaults, into)
	var strictErrors []error
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		strictErrors, err = strict.Errors(), nil
	}
	u, ok := obj.(*unstructured.Unstructured)
	if err != nil || !ok {
		return obj, kind, err
	}
	unknown, err := d.schemas.prune(u)
	if err != nil {
		return nil, kind, err
	}
	d.schemas.Default(u)

	if text, ok := d.Decoder.(*json.Serializer); ok && text.IsStrict() && len(strictErrors)+len(unknown) > 0 {
		for _, path := range unknown {
			strictErrors = append(strictErrors, fmt.Errorf("unknown field %q", path))
		}
		return u, kind, runtime.NewStrictDecodingError(strictErrors)
	}
	return u, kind, nil
}

// storageCodec stores the objects of one version as those of another. Both ways
// they are pruned by the schema of the version that they become.
type storageCodec struct {
	schemas        schemas
	convertor      runtime.ObjectConvertor
	stored, served schema.GroupVersionKind
}

func (c storageCodec) Identifier() runtime.Identifier {
	return runtime.Identifier(c.stored.String())
}

func (c storageCodec) Encode(obj runtime.Object, w io.Writer) error {
	u := obj.(*unstructured.Unstructured).DeepCopy()
	if err := c.convert(u, c.stored); err != nil {
		return err
	}
	return unstructured.UnstructuredJSONScheme.Encode(u, w)
}

func (c storageCodec) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	u := &unstructured.Unstructured{}
	if err := kubejson.Unmarshal(data, &u.Object); err != nil {
		return nil, nil, err
	}
	c.schemas.Default(u)
	if err := c.convert(u, c.served); err != nil {
		return nil, nil, err
	}
	if target, ok := into.(*unstructured.Unstructured); ok {
		target.Object, u = u.Object, target
	}
	return u, &c.served, nil
}

func (c storageCodec) convert(u *unstructured.Unstructured, to schema.GroupVersionKind) error {
	if from := u.GroupVersionKind(); from.Version != to.Version && c.schemas[from] != nil {
		converted, err := c.convertor.ConvertToVersion(u, to.GroupVersion())
		if err != nil {
			return err
		}
		u.Object = converted.(*unstructured.Unstructured).Object
	}
	u.SetGroupVersionKind(to)
	_, err := c.schemas.prune(u)
	return err
}
