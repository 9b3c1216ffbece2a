package dynamic

import (
	"bytes"
	"fmt"
	"iter"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

// ErrNoKind is wrapped by the error of an object that states no apiVersion or no
// kind. [Reader.Kind] supplies them.
var ErrNoKind = manifest.ErrNoKind

// Entry is one object to import.
type Entry struct {
	Object *unstructured.Unstructured
	// Deleted says that the object came in a DELETED watch event.
	Deleted bool
	// Position says where it is, for errors, such as "pods.json:1: item 3".
	Position string
	// Warning tells of a repeated key, whose last value was used. It is usually empty.
	Warning string
}

// Read yields the objects in the content of a file that kubectl saved, or that
// it could apply: JSON or YAML, with any number of documents, lists and watch
// events, in UTF-8, or in UTF-16 with a byte order mark. Events need not state
// their kind. docs/files.md has the forms and the limits.
//
// An error begins with the name and the line, and is the last thing yielded. A blank
// file is an error, as that is what a failed kubectl leaves.
func Read(name string, content []byte) iter.Seq2[Entry, error] {
	return Reader{}.Read(name, content)
}

// Reader reads files and folders. Its zero value is ready to use.
type Reader struct {
	// Kind is that of the objects that state none, other than Events. See [ParseKind].
	Kind schema.GroupVersionKind
	// Recursive makes [Reader.ReadPath] read subfolders too.
	Recursive bool
}

// Read is the function [Read], with the reader's Kind.
func (r Reader) Read(name string, content []byte) iter.Seq2[Entry, error] {
	return endingInError(func(yield func(Entry) bool) error {
		if len(bytes.TrimSpace(content)) == 0 {
			return fmt.Errorf("%s is empty", name)
		}
		_, err := r.yieldEntries(name, content, yield)
		return err
	})
}

// ReadPath reads a file, or the files of a folder that are named *.json, *.yaml
// and *.yml, in order of their names. In a folder, a file may be blank.
func (r Reader) ReadPath(path string) iter.Seq2[Entry, error] {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return endingInError(func(yield func(Entry) bool) error { return r.readFolder(path, yield) })
	}
	return func(yield func(Entry, error) bool) {
		content, err := os.ReadFile(path)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		r.Read(path, content)(yield)
	}
}

func (r Reader) readFolder(folder string, yield func(Entry) bool) error {
	files, err := manifest.FilesIn(folder, r.Recursive)
	if err != nil {
		return err
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if more, err := r.yieldEntries(file, content, yield); !more {
			return err
		}
	}
	return nil
}

func (r Reader) yieldEntries(name string, content []byte, yield func(Entry) bool) (more bool, _ error) {
	for entry, err := range manifest.Read(name, content, manifest.Options{Kind: r.Kind}) {
		if err != nil || !yield(Entry(entry)) {
			return false, err
		}
	}
	return true, nil
}
