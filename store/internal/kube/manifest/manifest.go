// Package manifest reads Kubernetes objects from files, as kubectl does. It is the
// one reader behind the import and the fake cluster.
//
// A file goes through these steps, each in a file of this package:
//
//	text      bytes to UTF-8
//	sections  what lies between "---" lines and outside containers' logs
//	json      the JSON values that a section begins with
//	yaml      the rest of the section, which is one YAML document
//	unpack    the objects in a document: lists, watch events, missing kinds
//
// apimachinery tells JSON from YAML and decodes both. This package finds the edges
// of documents and of list items itself, since YAMLOrJSONDecoder copies a whole list
// several times, tells no line numbers, and expands aliases before they can be measured.
package manifest

import (
	"errors"
	"fmt"
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The errors of a well-formed document that holds no Kubernetes object.
var (
	ErrNotObject = errors.New("it is not an object; save objects with kubectl's -o json or -o yaml")
	ErrNoKind    = errors.New("the object needs an apiVersion and a kind")
)

// errStopped unwinds the reader when its consumer wants no more.
var errStopped = errors.New("stopped")

// Entry is one object of a file.
type Entry struct {
	Object *unstructured.Unstructured
	// Deleted says that the object came in a DELETED watch event.
	Deleted bool
	// Position says where it is, such as "pods.json:1: item 3".
	Position string
	// Warning tells of a repeated key. It is usually empty.
	Warning string
}

// Options set up [Read].
type Options struct {
	// Kind is that of the objects that state none, other than Events.
	Kind schema.GroupVersionKind
	// OnNonObject, if set, is given each [ErrNotObject] and [ErrNoKind], and reading goes on.
	OnNonObject func(error)
}

// Read yields the objects in data, each with an apiVersion and a kind. An error
// begins with its position, and is the last thing yielded.
func Read(name string, data []byte, options Options) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		r := &reader{Options: options, name: name, yield: yield, aliasBudget: aliasBudget(len(data))}
		if err := r.readFile(data); err != nil && !errors.Is(err, errStopped) {
			yield(Entry{}, err)
		}
	}
}

// reader reads one file.
type reader struct {
	Options
	name  string
	yield func(Entry, error) bool

	aliasBudget int    // the bytes that YAML aliases may still add
	warning     string // for the next entry
}

func (r *reader) readFile(data []byte) error {
	text, err := decodeText(data)
	if err != nil {
		return r.errorAt(1, err)
	}
	for section, err := range sections(text) {
		if err != nil {
			return r.errorAt(section.line, err)
		}
		if err := r.readSection(section); err != nil {
			return err
		}
	}
	return nil
}

// readSection follows kubectl: what looks like JSON is tried as JSON, and then as YAML.
func (r *reader) readSection(rest span) error {
	if line, found := findBadText(rest); found {
		return r.errorAt(line, errNotText)
	}
	for {
		start := skipComments(rest)
		if len(start.text) == 0 {
			return nil
		}
		if !looksLikeJSON(start.text) {
			return r.readDocument(r.yamlDocument(rest))
		}
		doc, err := jsonDocument(start)
		if err != nil {
			return r.readAsYAMLInstead(start, err)
		}
		if line, found := findLoneSurrogate(doc.span); found {
			return r.errorAt(line, errLoneSurrogate)
		}
		if err := r.readDocument(doc); err != nil {
			return err
		}
		rest = start.from(len(doc.text))
	}
}

// readAsYAMLInstead reads YAML's flow style, and JSON that only YAML allows, such as
// that with a trailing comma. The first value in s gave jsonErr.
func (r *reader) readAsYAMLInstead(s span, jsonErr error) error {
	if !errors.Is(jsonErr, errCutShort) && (!hasQuotedKey(s.text) || isYAML(s.text)) {
		return r.readDocument(r.yamlDocument(s))
	}
	line, err := locateJSONError(s, jsonErr)
	return r.errorAt(line, fmt.Errorf("invalid JSON: %w", err))
}

func (r *reader) position(line int) string {
	return fmt.Sprintf("%s:%d", r.name, line)
}

func (r *reader) errorAt(line int, err error) error {
	return fmt.Errorf("%s: %w", r.position(line), err)
}
