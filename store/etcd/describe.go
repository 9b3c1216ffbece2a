package etcd

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/object"
	"github.com/logbook/logbook/store/internal/record"
)

// describe makes a catalogue from what imported objects say of themselves, so that
// they can be read before a server has opened them. It passes over those it cannot read.
// The records must be in order of key.
func describe(records []*record.Record) (catalogue []record.Meta) {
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
		catalogue = append(catalogue, object.CatalogueEntry(described, object.Description{
			Group: obj.GroupVersionKind().Group, Resource: path.Base(prefix), Kind: obj.Kind, Namespaced: obj.Namespace != "",
		}))
	}
	return catalogue
}

// headerOf returns nothing for a value that is neither JSON nor Kubernetes' protobuf.
func headerOf(value []byte) (header metav1.PartialObjectMetadata) {
	var envelope runtime.Unknown
	if wrapped, isProtobuf := bytes.CutPrefix(value, []byte("k8s\x00")); !isProtobuf {
		_ = json.Unmarshal(value, &header)
	} else if envelope.Unmarshal(wrapped) == nil && header.Unmarshal(envelope.Raw) == nil { // every kind has its metadata in field 1
		header.APIVersion, header.Kind = envelope.APIVersion, envelope.Kind
	}
	return header
}
