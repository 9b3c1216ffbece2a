package prefault

import "golang.org/x/sys/unix"

// populate alters no byte. It fails before Linux 5.14, and the pages then come one by one.
func populate(pages []byte) {
	_ = unix.Madvise(pages, unix.MADV_POPULATE_WRITE)
}
