package mirror

import "k8s.io/apimachinery/pkg/watch"

// anyVersion, in a request, means "whatever is at hand". A watch from it begins
// with an ADDED for each object, in no order of version.
const anyVersion = "0"

// cursor is a place in a source's stream of changes. It is zero within a list.
type cursor struct {
	// reached is the version of the last change or bookmark.
	reached string
	// resume is the latest version of which every change is known to be stored. A
	// watch starts there. It is empty if there is none.
	resume string
}

// cursorAt returns the place after all changes of a version.
func cursorAt(version string) cursor {
	return cursor{reached: version, resume: version}
}

func (c cursor) canResume() bool {
	return c.resume != "" && c.resume != anyVersion
}

// after returns the place after one more event.
//
// All objects of an etcd lease are deleted at one version, and a watch from that
// version sends none of them. So the version of a deletion is not resumed from
// until something later shows it complete. To receive a deletion again is harmless.
func (c cursor) after(event watch.EventType, version string) cursor {
	switch {
	case event == watch.Bookmark:
		return cursorAt(version)
	case event == watch.Added && c.reached == anyVersion:
		return c
	case version == c.resume: // it was taken for complete, and was not
		return cursor{reached: version}
	case version == c.reached:
		return c
	case event == watch.Deleted:
		return cursor{reached: version, resume: c.reached}
	}
	return cursorAt(version)
}
