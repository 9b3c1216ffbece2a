package dynamic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// ImportOptions set up an [Import]. The zero value is the safest.
type ImportOptions struct {
	// Namespace is for the namespaced objects that have none. The default is "default".
	Namespace string
	// Replace lets the import change and delete objects that are already stored.
	// Without it, an object that is stored and differs is a 409.
	Replace bool
	// KeepDeleted stores the object of a DELETED event like any other.
	KeepDeleted bool
	// TTL, if positive, deletes what the import writes that long after it.
	TTL time.Duration
	// KeyPrefix is the prefix of the apiserver that is to serve the objects, if that
	// is not "/registry". Each resource then goes to "<prefix>/<group>/<name>/".
	KeyPrefix string
}

// ImportReport says what became of each entry.
type ImportReport struct {
	Created, Replaced, Deleted int64
	// Unchanged were already stored just so.
	Unchanged int64
	// Superseded were followed by another entry for the same object.
	Superseded int64
	// Gone ended in a DELETED event, and were not stored before either.
	Gone int64
	// Warnings tell of guesses, of repeated keys, and of fields that typed readers will not see.
	Warnings []string
}

// Import stores the entries in one transaction of up to 1 GiB: after an error,
// which names the entry, nothing has been written. The last entry for an object
// decides what becomes of it. The entries are not altered.
//
// An object keeps all its fields but its resourceVersion and selfLink. If it has
// no UID or creation time, it gets the stored object's, or new ones. Its names
// and types are checked, but it is neither defaulted nor validated. As with kubectl,
// a generateName gives a new name, and a cluster-scoped kind loses any namespace.
//
// It goes to the resource that db has for its kind, or to a new one, where a
// collection and an apiserver look by default, unless [ImportOptions.KeyPrefix] says
// otherwise. The plural and scope of a new resource are
// Kubernetes' own, or those of a CRD in db or among the entries, or a guess.
// A CRD among the entries corrects an earlier guess: the stored objects move.
// Events of both APIs are stored as core/v1, as package series keeps them.
func Import(ctx context.Context, db *store.DB, entries iter.Seq2[Entry, error], options ImportOptions) (ImportReport, error) {
	inside, err := access.Store(db)
	if err != nil {
		return ImportReport{}, err
	}
	d, err := ViewOf(db).inspect(ctx)
	if err != nil {
		return ImportReport{}, err
	}
	if err := inside.Tasks().CheckWritable(ctx); err != nil {
		return ImportReport{}, err
	}
	if entries == nil || options.TTL < 0 {
		return ImportReport{}, badRequest("an import needs entries, and a TTL that is positive, or 0 for none")
	}
	if err := checkKeyPrefix(options.KeyPrefix); err != nil {
		return ImportReport{}, err
	}
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceDefault)

	im := &importer{
		database: d, store: inside, tasks: inside.Tasks(), records: inside.Records(), options: options,
		kinds: map[schema.GroupKind]*stagedKind{}, added: map[string]catalogue.Description{}, moves: map[string]*move{},
	}
	d.onWarning = func(message string) { im.warn("%s (the counts are from before this import)", message) }
	if err := im.run(ctx, entries); err != nil {
		return ImportReport{}, err
	}
	return im.report, nil
}

// importer is one import. Each of its steps has a file.
type importer struct {
	*database
	store   *objects.Store
	tasks   objects.Tasks
	records objects.Records
	options ImportOptions
	report  ImportReport

	staged        []*stagedObject // in the order of the entries
	kinds         map[schema.GroupKind]*stagedKind
	defined       definitions
	newlyDefined  []schema.GroupKind // by the CRDs among the entries
	entryWarnings int

	added       map[string]catalogue.Description // the new resources, by key prefix
	corrections []correction
	moves       map[string]*move // by the key that each goes to
}

func (im *importer) run(ctx context.Context, entries iter.Seq2[Entry, error]) (err error) {
	im.defined, err = im.definitions(ctx)
	if err != nil {
		return err
	}
	if err := im.stage(ctx, entries); err != nil {
		return err
	}
	if err := im.correctGuesses(ctx); err != nil {
		return err
	}
	if err := im.place(ctx); err != nil { // only now, as a CRD may come after its objects
		return err
	}
	ops, err := im.plan(ctx)
	if err != nil {
		return err
	}
	err = im.store.CommitBulk(ctx, ops, im.added)
	if errors.Is(err, mvcc.ErrConflict) {
		return apierrors.NewConflict(schema.GroupResource{Resource: "objects"}, "of the import", errors.New("another writer changed some meanwhile; try again"))
	}
	if err == nil {
		im.commitCorrections(ctx)
	}
	return err
}

func (im *importer) warn(format string, args ...any) {
	im.report.Warnings = append(im.report.Warnings, fmt.Sprintf(format, args...))
}
