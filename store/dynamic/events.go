package dynamic

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/kube/selectors"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/series"
)

// EventQuery picks Kubernetes Events. Whatever is left zero picks all.
type EventQuery struct {
	// Namespace is that of the Events. Those about a cluster-scoped object are
	// usually in "default".
	Namespace string
	// For is the object that they are about, as kubectl names it: "deploy/web". It
	// need not be stored, and stands for every object that has had the name.
	For string
	// Owned adds the objects that For owns or once owned, and what those own. Owners
	// are known from the ownerReferences of stored objects, those in history
	// included, and from the Events in which Kubernetes' controllers name what they create.
	Owned bool

	// Types are such as "Warning", in any case.
	Types []string
	// LabelSelector applies to the Events' own labels.
	LabelSelector string
	// Since and Until are a range of time, ends included. A series is in it if
	// any of the time from its first to its last occurrence is.
	Since, Until time.Time
	// Limit keeps only so many of the latest.
	Limit int

	// At is the version of the database to read. The default is the newest.
	At string
}

// Events returns the Events that q picks, from one snapshot, in the order of
// [series.Events.Timeline]. It only reads, so it suits a DB that a program is
// using. It is a 404 if q.For is of a kind that the database has never heard of.
func (v View) Events(ctx context.Context, q EventQuery) ([]*corev1.Event, error) {
	s, err := q.prepare(ctx, v)
	if err != nil {
		return nil, err
	}
	return s.events(ctx)
}

// eventSearch is an EventQuery that has been checked against a database.
type eventSearch struct {
	EventQuery
	db      *database
	stored  Resource // the Events; zero if the database has none
	byLabel labels.Selector
	target  target     // set with For
	owners  *ownership // empty without Owned
}

func (q EventQuery) check() error {
	switch kind, name, _ := strings.Cut(q.For, "/"); {
	case q.For != "" && (kind == "" || name == ""):
		return badRequest("For is %.256q, and must be like pod/web-0", q.For)
	case q.Owned && q.For == "":
		return badRequest("Owned needs the owner in For")
	case q.Limit < 0:
		return badRequest("Limit is %d, and must not be negative", q.Limit)
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return badRequest("Until is before Since")
	}
	return nil
}

func (q EventQuery) prepare(ctx context.Context, v View) (*eventSearch, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	byLabel, err := selectors.ParseLabels(q.LabelSelector)
	if err != nil {
		return nil, err
	}
	d, err := v.inspect(ctx)
	if err != nil {
		return nil, err
	}
	d.state.Head, err = d.revision(q.At, d.state.Head)
	if err != nil {
		return nil, err
	}
	s := &eventSearch{EventQuery: q, db: d, byLabel: byLabel, owners: newOwnership()}
	s.stored, err = d.find(ctx, "events")
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if err := d.trustOnlyStoredEncryption(ctx, &s.stored); err != nil {
		return nil, err
	}
	if q.For != "" {
		if err := s.findTarget(ctx); err != nil {
			return nil, err
		}
	}
	if q.Owned {
		return s, s.findOwners(ctx)
	}
	return s, nil
}

// findTarget resolves For. As to kubectl, a built-in kind goes before any other of its name.
func (s *eventSearch) findTarget(ctx context.Context) error {
	kind, name, _ := strings.Cut(s.For, "/")
	s.target = target{name: name, kinds: builtinKindsNamed(kind)}
	if len(s.target.kinds) > 0 {
		return nil
	}
	mentioned := map[schema.GroupKind]bool{}
	for e, err := range s.storedEvents(ctx, "") {
		if err != nil {
			return err
		}
		mentioned[e.InvolvedObject.GroupVersionKind().GroupKind()] = true
	}
	kinds, err := s.db.customKindsNamed(ctx, kind, mentioned)
	s.target.kinds = kinds
	return err
}

func (s *eventSearch) findOwners(ctx context.Context) error {
	for e, err := range s.storedEvents(ctx, s.Namespace) {
		if err != nil {
			return err
		}
		s.owners.addEvent(e)
	}
	return s.eachObjectVersion(ctx, func(_ mvcc.Change, obj *unstructured.Unstructured) error {
		s.owners.addObject(obj)
		return nil
	})
}

// subjectResources are those that Events can be about, and that can be read.
func (s *eventSearch) subjectResources() []Resource {
	return s.db.matching(func(r Resource) bool { return !r.Encrypted && !r.isEvents() })
}

// eachObjectVersion visits each version that is kept of the objects that Events
// can be about. A deletion comes with the version that was deleted. What only
// its writer can read is left out.
func (s *eventSearch) eachObjectVersion(ctx context.Context, visit func(mvcc.Change, *unstructured.Unstructured) error) error {
	for _, r := range s.subjectResources() {
		scope, err := Query{Namespace: s.Namespace}.scope(r)
		if err != nil {
			return err
		}
		for version, err := range s.db.keptVersions(ctx, r, scope) {
			if err != nil {
				return err
			}
			stored := version.Record
			if version.Deleted {
				stored = version.Prev
			}
			obj, err := objectIn(stored)
			if err == nil {
				err = visit(version, obj)
			}
			if err != nil && !errors.Is(err, errOpaque) {
				return err
			}
		}
	}
	return nil
}

func (s *eventSearch) storedEvents(ctx context.Context, namespace string) iter.Seq2[*corev1.Event, error] {
	return endingInError(func(yield func(*corev1.Event) bool) error {
		if s.stored.KeyPrefix == "" {
			return nil
		}
		scope, err := Query{Namespace: namespace}.scope(s.stored)
		if err != nil {
			return err
		}
		eventIn, err := eventDecoder(s.stored)
		if err != nil {
			return err
		}
		for stored, err := range s.db.source.Scan(ctx, scope, "", s.db.state.Head) {
			if err != nil {
				return err
			}
			e, err := eventIn(stored)
			if err != nil || !yield(e) {
				return err
			}
		}
		return nil
	})
}

func (s *eventSearch) events(ctx context.Context) (picked []*corev1.Event, err error) {
	for e, err := range s.storedEvents(ctx, s.Namespace) {
		if err != nil {
			return nil, err
		}
		if s.picks(e) {
			picked = append(picked, e)
		}
	}
	slices.SortFunc(picked, func(a, b *corev1.Event) int {
		return cmp.Or(series.LastSeen(a).Compare(series.LastSeen(b)), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	if s.Limit > 0 && len(picked) > s.Limit {
		return slices.Delete(picked, 0, len(picked)-s.Limit), nil
	}
	return picked, nil
}

func (s *eventSearch) picks(e *corev1.Event) bool {
	return s.overlaps(series.FirstSeen(e), series.LastSeen(e)) &&
		(len(s.Types) == 0 || slices.ContainsFunc(s.Types, func(name string) bool { return strings.EqualFold(name, e.Type) })) &&
		s.byLabel.Matches(labels.Set(e.Labels)) &&
		(s.For == "" || s.isWanted(e.InvolvedObject.APIVersion, subjectOfEvent(e)))
}

func (q EventQuery) overlaps(first, last time.Time) bool {
	return !last.Before(q.Since) && (q.Until.IsZero() || !first.After(q.Until))
}

// isWanted reports whether an object is the one in For, or one that it owns.
func (s *eventSearch) isWanted(apiVersion string, object subject) bool {
	return s.target.is(apiVersion, object.kind, object.name) || s.Owned && s.owners.chain(s.target, object) != nil
}
