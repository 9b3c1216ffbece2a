package series

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/logbook/logbook/store/internal/kube/origin"
)

// DefaultKey makes one series of the Events that have the same type, reason,
// action, reporter, subject and related object, whatever the resourceVersions
// of those two. The result is opaque.
//
// An Event with an eventTime is told apart by its action, so its note is left
// out, and a series keeps its first note. An older-style Event has no action,
// so its message counts, and each message is a series of its own.
func DefaultKey(e *corev1.Event) string {
	if e == nil {
		return ""
	}
	key := appendParts(make([]byte, 0, 512), e.Type, e.Reason, e.Action,
		e.ReportingController, e.ReportingInstance, e.Source.Component, e.Source.Host)
	key = appendReference(key, &e.InvolvedObject)
	key = appendReference(key, e.Related)
	if e.EventTime.IsZero() {
		key = appendParts(key, e.Message)
	}
	return string(key)
}

// KeyWithNote is [DefaultKey] with the note, so that each note is a series of its
// own. It suits Events that are kept to be read later: folding by it loses no note.
func KeyWithNote(e *corev1.Event) string {
	if e == nil {
		return ""
	}
	return string(appendParts([]byte(DefaultKey(e)), e.Message))
}

func appendReference(key []byte, r *corev1.ObjectReference) []byte {
	if r == nil {
		r = &corev1.ObjectReference{}
	}
	return appendParts(key, r.APIVersion, r.Kind, r.Namespace, r.Name, string(r.UID), r.FieldPath)
}

// appendParts gives each part its length, so that no text can pass for two parts.
func appendParts(key []byte, parts ...string) []byte {
	for _, part := range parts {
		key = append(binary.AppendUvarint(key, uint64(len(part))), part...)
	}
	return key
}

// key is Config.Key, which may run where its author could not recover from a panic.
func (e *Events) key(event *corev1.Event) (key string, err error) {
	if e.config.Key == nil {
		return DefaultKey(event), nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the key function panicked on an Event about %q: %v", event.InvolvedObject.Name, cause)
		}
	}()
	return e.config.Key(event), nil
}

// sourceOf returns the cluster that an Event was mirrored from, or "". Events of
// different sources are never one series, whatever the key says.
func sourceOf(event *corev1.Event) string {
	return event.Labels[origin.SourceLabel]
}

func (e *Events) sameKey(a, b *corev1.Event) (bool, error) {
	if sourceOf(a) != sourceOf(b) {
		return false, nil
	}
	first, err := e.key(a)
	if err != nil {
		return false, err
	}
	second, err := e.key(b)
	return err == nil && first == second, err
}

// digest stands for a key in a namespace.
type digest [16]byte

func digestOf(parts ...string) digest {
	sum := sha256.Sum256(appendParts(make([]byte, 0, 512), parts...))
	return digest(sum[:])
}

// seriesName is the name that recorders give a series. It follows from the key,
// which is how they find the series again after a restart.
func (e *Events) seriesName(key seriesKey, subject string) string {
	d := digestOf(key.namespace, key.key)
	name := hex.EncodeToString(d[:10])
	// A user's key may make one series of several subjects.
	if readable := subject + "." + name; e.config.Key == nil && len(content.IsDNS1123Subdomain(readable)) == 0 {
		return readable
	}
	return name
}
