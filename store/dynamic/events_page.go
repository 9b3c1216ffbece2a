package dynamic

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/dynamic/internal/page"
	"github.com/logbook/logbook/store/internal/kube/origin"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/series"
)

// WriteEventsHTML writes the [View.Events] that q picks as a web page, which needs no
// other file and fetches nothing. Each object has a lane on a time axis, with its
// Events and with those of its changes that the database keeps. The page shows
// which fields changed and their values, but no value of a Secret.
func (v View) WriteEventsHTML(ctx context.Context, w io.Writer, q EventQuery) error {
	if w == nil {
		return errors.New("the page needs a writer, not nil")
	}
	s, err := q.prepare(ctx, v)
	if err != nil {
		return err
	}
	events, err := s.events(ctx)
	if err != nil {
		return err
	}
	b := pageBuilder{eventSearch: s, marks: map[subject][]page.Mark{}, subjectOf: map[types.UID]subject{}}
	for _, e := range events {
		b.addEvent(e)
	}
	if err := s.eachObjectVersion(ctx, b.addVersion); err != nil {
		return err
	}
	b.mergeByName()
	return page.Page{Title: q.title(), Scope: q.scopeText(), Since: page.Time(q.Since), Until: page.Time(q.Until), Lanes: b.lanes()}.Write(w)
}

func (q EventQuery) title() string {
	switch {
	case q.Owned:
		return q.For + " and what it owns"
	case q.For != "":
		return q.For
	}
	return "Events"
}

// scopeText tells the reader of a page what it leaves out.
func (q EventQuery) scopeText() string {
	parts := []string{"all namespaces"}
	if q.Namespace != "" {
		parts[0] = "namespace " + q.Namespace
	}
	if len(q.Types) > 0 {
		parts = append(parts, "only "+strings.Join(q.Types, " and "))
	}
	if q.LabelSelector != "" {
		parts = append(parts, "labels "+q.LabelSelector)
	}
	if q.Limit > 0 {
		parts = append(parts, "only the latest Events")
	}
	return strings.Join(parts, ", ")
}

type pageBuilder struct {
	*eventSearch
	marks     map[subject][]page.Mark
	subjectOf map[types.UID]subject // of the Events
}

func (b *pageBuilder) addEvent(e *corev1.Event) {
	about, kind := subjectOfEvent(e), page.Normal
	if e.Type == corev1.EventTypeWarning {
		kind = page.Warning
	}
	b.marks[about] = append(b.marks[about], page.Mark{
		Kind: kind, First: page.Time(series.FirstSeen(e)), Last: page.Time(series.LastSeen(e)), Count: series.Count(e),
		Reason: e.Reason, Note: strings.TrimSpace(e.Message), Reporter: cmp.Or(e.Source.Component, e.ReportingController),
	})
	if about.uid != "" {
		b.subjectOf[about.uid] = about
	}
}

// laneOf returns the subject in whose lane the changes of obj go, if the page is to show them.
func (b *pageBuilder) laneOf(obj *unstructured.Unstructured) (_ subject, shown bool) {
	s := subjectOfObject(obj)
	if same, hasEvents := b.subjectOf[s.uid]; hasEvents && s.source == "" { // only the Events were mirrored
		return same, true
	}
	if b.For != "" {
		return s, b.isWanted(obj.GetAPIVersion(), s)
	}
	return s, b.marks[s] != nil || b.marks[subject{subjectName: s.subjectName}] != nil
}

func (b *pageBuilder) addVersion(version mvcc.Change, obj *unstructured.Unstructured) error {
	lane, shown := b.laneOf(obj)
	if !shown {
		return nil
	}
	add := func(kind page.Kind, at time.Time, note string) {
		if b.overlaps(at, at) {
			b.marks[lane] = append(b.marks[lane], page.Mark{Kind: kind, First: page.Time(at), Last: page.Time(at), Note: note})
		}
	}
	committed, archivedAt := time.UnixMicro(version.Time), deletedInSource(obj)
	if version.Prev == nil { // the oldest that is kept, which may have been stored long after it was created
		created := obj.GetCreationTimestamp()
		add(page.Created, cmp.Or(created.Time, committed), "")
	}
	switch {
	case version.Deleted && !archivedAt.IsZero(): // the archive has only dropped its copy
	case version.Deleted:
		add(page.Deleted, committed, "")
	case !archivedAt.IsZero():
		add(page.Deleted, archivedAt, "")
	case version.Prev != nil:
		previous, err := objectIn(version.Prev)
		if err != nil {
			return err
		}
		if previous.GetUID() != obj.GetUID() { // an import or a mirror has put another object in its place
			add(page.Created, obj.GetCreationTimestamp().Time, "")
		} else if note := describeChange(previous, obj); note != "" {
			add(page.Changed, committed, note)
		}
	}
	return nil
}

// deletedInSource returns when an archive learned that its source had deleted obj, or zero.
func deletedInSource(obj *unstructured.Unstructured) time.Time {
	at, _ := time.Parse(time.RFC3339, obj.GetAnnotations()[origin.DeletedAnnotation]) // zero if it is absent
	return at
}

// mergeByName moves what was reported with no UID to the object of that name, if there has been only one.
func (b *pageBuilder) mergeByName() {
	identified := map[subjectName][]subject{}
	for s := range b.marks {
		if s.uid != "" {
			identified[s.subjectName] = append(identified[s.subjectName], s)
		}
	}
	for name, subjects := range identified {
		if unidentified := (subject{subjectName: name}); len(subjects) == 1 {
			b.marks[subjects[0]] = append(b.marks[subjects[0]], b.marks[unidentified]...)
			delete(b.marks, unidentified)
		}
	}
}

// lanes puts each object below its owner, and otherwise in order of name and then of time.
func (b *pageBuilder) lanes() []page.Lane {
	type sortable struct {
		page.Lane
		path []string
	}
	var all []sortable
	for s, marks := range b.marks {
		slices.SortStableFunc(marks, func(a, b page.Mark) int { return cmp.Compare(a.Last, b.Last) })
		owners, path := b.owners.chain(b.target, s), []string{s.source, s.namespace}
		for _, link := range append(owners, s) {
			path = append(path, link.String())
		}
		all = append(all, sortable{page.Lane{Name: s.String(), Source: s.source, Namespace: s.namespace, UID: string(s.uid), Depth: len(owners), Marks: marks}, path})
	}
	slices.SortFunc(all, func(a, b sortable) int {
		return cmp.Or(slices.Compare(a.path, b.path), cmp.Compare(a.Marks[0].Last, b.Marks[0].Last), strings.Compare(a.UID, b.UID))
	})
	lanes := make([]page.Lane, len(all))
	for i := range all {
		lanes[i] = all[i].Lane
	}
	return lanes
}
