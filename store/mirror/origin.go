package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/internal/kube/origin"
)

const (
	// SourceLabel is on each mirrored object. Its value is the [Source.Name].
	SourceLabel = origin.SourceLabel
	// DeletedLabel is "true" on what [NewArchive] keeps after its source has deleted it.
	DeletedLabel = "mirror.logbook/deleted"

	nameAnnotation    = "mirror.logbook/name"
	versionAnnotation = "mirror.logbook/resource-version"
	deletedAnnotation = "mirror.logbook/deleted-at"

	nameField = "origin.name"
)

// Origin is where a mirrored object came from.
type Origin struct {
	// Source is the [Source.Name].
	Source string
	// Name and ResourceVersion are the object's in the source. The version means
	// nothing to the local collection.
	Name, ResourceVersion string
	// Deleted is when an archive learned that the source had deleted it, or zero.
	Deleted time.Time
}

// OriginOf returns the origin of a mirrored object, and the zero Origin for any other.
func OriginOf(obj metav1.Object) Origin {
	if isNil(obj) {
		return Origin{}
	}
	annotations := obj.GetAnnotations()
	o := Origin{Source: obj.GetLabels()[SourceLabel], Name: annotations[nameAnnotation], ResourceVersion: annotations[versionAnnotation]}
	if at := annotations[deletedAnnotation]; at != "" {
		o.Deleted, _ = time.Parse(time.RFC3339, at) // zero if it is malformed
	}
	return o
}

// setOrigin gives obj maps of its own, as it may share them with the source's object.
func setOrigin(obj metav1.Object, o Origin) {
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, obj.GetLabels())
	maps.Copy(annotations, obj.GetAnnotations())
	labels[SourceLabel], annotations[nameAnnotation], annotations[versionAnnotation] = o.Source, o.Name, o.ResourceVersion
	if o.Deleted.IsZero() { // the source may be an archive itself
		delete(labels, DeletedLabel)
		delete(annotations, deletedAnnotation)
	} else {
		labels[DeletedLabel], annotations[deletedAnnotation] = "true", o.Deleted.UTC().Format(time.RFC3339)
	}
	obj.SetLabels(labels)
	obj.SetAnnotations(annotations)
}

// localName is the naming rule. A source's name has no dot, so no two sources share a name.
func localName(source, name string) string {
	return source + "." + name
}

// archivedName tells apart the objects that have had one name in turn.
func archivedName(source, name string, identity ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(identity, "\x00")))
	return localName(source, name) + "." + hex.EncodeToString(sum[:5])
}

func isNil(value any) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
