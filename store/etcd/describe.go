package etcd

import (
	"encoding/json"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/kube/etcdkeys"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// describe makes a catalogue from what imported objects say of themselves, so that
// they can be read before a server has opened them. It skips those it cannot read.
// The records must be in order of key.
func describe(records []*record.Record) (entries []record.Meta) {
	var described string // the last prefix
	for _, r := range records {
		if described != "" && strings.HasPrefix(r.Key, described) {
			continue
		}
		obj := headerOf(r.Value)
		prefix, named := strings.CutSuffix(r.Key, "/"+path.Join(obj.Namespace, obj.Name))
		if !named || obj.Kind == "" || obj.Name == "" {
			continue
		}
		described = prefix + "/"
		entries = append(entries, catalogue.Entry(described, catalogue.Description{
			Group: obj.GroupVersionKind().Group, Resource: etcdkeys.Plural(path.Base(prefix), obj.Kind), Kind: obj.Kind, Namespaced: obj.Namespace != "",
		}))
	}
	return entries
}

// headerOf returns nothing for a value that is neither JSON nor Kubernetes' protobuf.
func headerOf(value []byte) (header metav1.PartialObjectMetadata) {
	var envelope runtime.Unknown
	serializer := protobuf.NewSerializer(nil, nil) // the envelope needs no scheme
	if isProtobuf, _, _ := serializer.RecognizesData(value); !isProtobuf {
		_ = json.Unmarshal(value, &header)
	} else if _, _, err := serializer.Decode(value, nil, &envelope); err == nil && header.Unmarshal(envelope.Raw) == nil { // every kind has its metadata in field 1
		header.APIVersion, header.Kind = envelope.APIVersion, envelope.Kind
	}
	return header
}
