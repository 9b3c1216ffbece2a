package dynamic

import (
	"bytes"
	"fmt"
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

// Entry is one object to import.
type Entry struct {
	Object *unstructured.Unstructured
	// Deleted says that the object came in a DELETED watch event.
	Deleted bool
	// Position says where it is, for errors, such as "pods.json:1: item 3".
	Position string
}

// Read yields the objects in the content of a file that kubectl saved, or that
// it could apply: JSON or YAML, with any number of documents, lists and watch
// events, in UTF-8, or in UTF-16 with a byte order mark. An error begins with the
// name and the line, and is the last thing yielded. A blank file is an error, as
// that is what a failed kubectl leaves.
func Read(name string, content []byte) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if len(bytes.TrimSpace(content)) == 0 {
			yield(Entry{}, fmt.Errorf("%s is empty", name))
			return
		}
		for entry, err := range manifest.Read(name, content) {
			if !yield(Entry(entry), err) {
				return
			}
		}
	}
}
