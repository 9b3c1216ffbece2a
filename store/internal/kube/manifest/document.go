package manifest

import "fmt"

// document is one JSON value or YAML document, not yet decoded.
//
// A decoded list takes some twenty times the memory of its text. So a document that
// may be a list comes cut into a head and items, which are decoded one at a time.
type document struct {
	span
	decode func(text []byte) (decoded, error)

	head       []byte // the text with no items; nil if it has not been cut
	items      [][]byte
	decodeItem func(text []byte) (decoded, error)
}

type decoded struct {
	content any   // nil if it is empty
	repeat  error // names the first repeated key, if there is one
}

func (r *reader) readDocument(doc document) error {
	at := place{position: r.position(doc.line)}
	done, err := r.readItems(doc, at)
	if err != nil || done > 0 && done == len(doc.items) {
		return err
	}

	// It is no list, or an item cannot be decoded alone: it has an error, or an alias of another item.
	whole, err := doc.decode(doc.text)
	if err != nil {
		return fmt.Errorf("%s: in the document that begins here: %w", at.position, err)
	}
	if whole.content == nil {
		return nil
	}
	r.warnOf(whole.repeat, at)
	at.itemsDone = done
	return r.unpack(whole.content, at)
}

// readItems reads the items of a list for as long as they can be decoded alone, and counts them.
func (r *reader) readItems(doc document, at place) (done int, _ error) {
	if doc.head == nil {
		return 0, nil
	}
	head, err := doc.decode(doc.head)
	if err != nil || head.repeat != nil {
		return 0, nil
	}
	l, isList := asList(head.content, at)
	if !isList {
		return 0, nil
	}
	for i, text := range doc.items {
		item, err := doc.decodeItem(text)
		if err != nil {
			return i, nil
		}
		itemAt := l.placeOf(i)
		r.warnOf(item.repeat, itemAt)
		if err := r.unpack(item.content, itemAt); err != nil {
			return i, err
		}
	}
	return len(doc.items), nil
}

func (r *reader) warnOf(repeat error, at place) {
	if repeat != nil {
		r.warning = fmt.Sprintf("%s: %v: its last value is used", at.position, repeat)
	}
}
