package etcdkeys

import (
	"encoding/json"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

// Resource is what a stored object shows of its resource.
type Resource struct {
	Prefix      string
	Group, Kind string
	Plural      string
	Namespaced  bool
}

// Identify returns the resource of the object that is stored at key. It returns the
// zero Resource if the value is no readable object, or key does not end in its name.
func Identify(key string, value []byte) Resource {
	const longest = 1 << 10 // far more than Kubernetes allows
	obj := Header(value)
	folder, named := strings.CutSuffix(key, "/"+path.Join(obj.Namespace, obj.Name))
	if !named || obj.Kind == "" || obj.Name == "" || !strings.HasPrefix(folder, "/") || len(folder)+len(obj.APIVersion)+len(obj.Kind) > longest {
		return Resource{}
	}
	return Resource{
		Prefix: folder + "/", Group: obj.GroupVersionKind().Group, Kind: obj.Kind,
		Plural: Plural(path.Base(folder), obj.Kind), Namespaced: obj.Namespace != "",
	}
}

// Header returns the type and the metadata of a stored object, or nothing if it is not JSON, CBOR or Kubernetes' protobuf.
func Header(value []byte) (header metav1.PartialObjectMetadata) {
	protobufs := protobuf.NewSerializer(nil, nil) // the envelope needs no scheme
	isProtobuf, _, _ := protobufs.RecognizesData(value)
	isCBOR, _, _ := cbor.NewSerializer(nil, nil).RecognizesData(value)
	switch {
	case isProtobuf:
		var envelope runtime.Unknown
		_, _, err := protobufs.Decode(value, nil, &envelope)
		if err == nil && header.Unmarshal(envelope.Raw) == nil { // every kind has its metadata in field 1
			header.APIVersion, header.Kind = envelope.APIVersion, envelope.Kind
		}
	case isCBOR:
		var fields map[string]any
		if direct.Unmarshal(value, &fields) == nil {
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &header)
		}
	default:
		_ = json.Unmarshal(value, &header)
	}
	return header
}
