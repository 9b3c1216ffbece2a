package admin

import (
	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// A connection carries one request and its answer, in gob. The command and the program
// may be of different releases, and gob goes by the names of fields: add, and never
// rename, a method or a field, here or in the types that these contain.

type method string

const (
	methodHello        method = "hello"
	methodState        method = "state"
	methodStats        method = "stats"
	methodCatalogue    method = "catalogue"
	methodMeasure      method = "measure"
	methodScan         method = "scan"
	methodChanges      method = "changes"
	methodChangedAfter method = "changed-after"
	methodBackup       method = "backup" // the only one with several responses
	methodBackedUp     method = "backed-up"
	methodCompact      method = "compact"
	methodShrink       method = "shrink"
)

// request has the arguments of every method. gob leaves out those that are zero.
type request struct {
	Method method
	// Session is the one that hello gave. It keeps a client from going on, unawares, with a
	// program that has started since, which does not remember the changes that the first did.
	Session string

	Scope   mvcc.Scope
	Start   string
	Rev     int64
	Span    source.Span
	Version string
}

// response has the results of every method.
type response struct {
	Failure *failure
	// More says that this is not the last page.
	More bool

	Session   string
	State     record.State
	Stats     []byte // as JSON, since gob cannot encode a version
	Catalogue map[string]catalogue.Description
	Contents  map[string]source.Contents
	Prefixes  []string
	Meta      []record.Meta
	// Records are encoded as on disk. With changes, Previous has the record that each replaced, or nothing.
	Records, Previous [][]byte
}
