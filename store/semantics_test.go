package store_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/rv"
)

// The tests here are the tables of docs/semantics.md. Each starts from this history:
//
//	2 create a   3 create b (the floor)   4 create c   5 update a   6 delete b
func writeHistory(f *fixture) {
	f.create("a", "b", "c")
	f.update("a")
	f.delete("b")
	f.compact("3")
}

type options = metav1.ListOptions

func tokenAt(revision int64) string {
	return rv.Token{Version: rv.FromRevision(revision), Start: "a\x00"}.String()
}

func TestSemanticsOfGet(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		writeHistory(f)
		for version, wantCode := range map[string]int{"": 0, "0": 0, "2": 0, "4": 0, "6": 0, "7": 504, "x": 400} {
			e, err := f.events.GetNotOlderThan(t.Context(), "ns", "a", version)
			require.Equal(t, wantCode, codeOf(t, err), "version %q", version)
			if err == nil {
				assert.Equal(t, "5", e.ResourceVersion)
			}
		}
	})
}

func TestSemanticsOfList(t *testing.T) {
	latest, at4 := []string{"a@5", "c@4"}, []string{"a@2", "b@3", "c@4"}
	cases := map[string]struct {
		opts    options
		items   []string
		version string
		code    int
	}{
		"no match, unset":          {opts: options{}, items: latest, version: "6"},
		"no match, 0":              {opts: options{ResourceVersion: "0"}, items: latest, version: "6"},
		"no match, N":              {opts: options{ResourceVersion: "4"}, items: latest, version: "6"},
		"no match, future":         {opts: options{ResourceVersion: "7"}, code: 504},
		"limit, unset":             {opts: options{Limit: 1}, items: latest[:1], version: "6"},
		"limit, 0":                 {opts: options{Limit: 1, ResourceVersion: "0"}, items: latest[:1], version: "6"},
		"limit, N":                 {opts: options{Limit: 2, ResourceVersion: "4"}, items: at4[:2], version: "4"},
		"limit, below the floor":   {opts: options{Limit: 2, ResourceVersion: "2"}, code: 410},
		"continue, unset":          {opts: options{Continue: tokenAt(4)}, items: at4[1:], version: "4"},
		"continue, 0":              {opts: options{Continue: tokenAt(4), ResourceVersion: "0"}, items: at4[1:], version: "4"},
		"continue, N":              {opts: options{Continue: tokenAt(4), ResourceVersion: "4"}, code: 400},
		"continue at the latest":   {opts: options{Continue: tokenAt(0)}, items: latest[1:], version: "6"},
		"continue below the floor": {opts: options{Continue: tokenAt(2)}, code: 410},
		"continue in the future":   {opts: options{Continue: tokenAt(7)}, code: 504},
		"NotOlderThan, unset":      {opts: options{ResourceVersionMatch: notOlderThan}, code: 422},
		"NotOlderThan, 0":          {opts: options{ResourceVersionMatch: notOlderThan, ResourceVersion: "0"}, items: latest, version: "6"},
		"NotOlderThan, N":          {opts: options{ResourceVersionMatch: notOlderThan, ResourceVersion: "4"}, items: latest, version: "6"},
		"NotOlderThan, limit":      {opts: options{ResourceVersionMatch: notOlderThan, ResourceVersion: "4", Limit: 1}, items: latest[:1], version: "6"},
		"NotOlderThan, compacted":  {opts: options{ResourceVersionMatch: notOlderThan, ResourceVersion: "2"}, items: latest, version: "6"},
		"NotOlderThan, future":     {opts: options{ResourceVersionMatch: notOlderThan, ResourceVersion: "7"}, code: 504},
		"Exact, unset":             {opts: options{ResourceVersionMatch: exact}, code: 422},
		"Exact, 0":                 {opts: options{ResourceVersionMatch: exact, ResourceVersion: "0"}, code: 422},
		"Exact, N":                 {opts: options{ResourceVersionMatch: exact, ResourceVersion: "4"}, items: at4, version: "4"},
		"Exact, at the floor":      {opts: options{ResourceVersionMatch: exact, ResourceVersion: "3"}, items: at4[:2], version: "3"},
		"Exact, below the floor":   {opts: options{ResourceVersionMatch: exact, ResourceVersion: "2"}, code: 410},
		"Exact, future":            {opts: options{ResourceVersionMatch: exact, ResourceVersion: "7"}, code: 504},
		"match with continue":      {opts: options{ResourceVersionMatch: notOlderThan, ResourceVersion: "0", Continue: tokenAt(4)}, code: 422},
		"unknown match":            {opts: options{ResourceVersionMatch: "Newest", ResourceVersion: "4"}, code: 422},
		"sendInitialEvents":        {opts: options{SendInitialEvents: new(false)}, code: 422},
		"malformed version":        {opts: options{ResourceVersion: "four"}, code: 400},
		"malformed token":          {opts: options{Continue: "?"}, code: 400},
		"unknown field":            {opts: options{FieldSelector: "colour=red"}, code: 400},
	}
	onBoth(t, func(t *testing.T, f *fixture) {
		writeHistory(f)
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				list, err := f.events.List(t.Context(), "ns", c.opts)
				require.Equal(t, c.code, codeOf(t, err), "%v", err)
				if err == nil {
					assert.Equal(t, c.items, brief(list.Items...))
					assert.Equal(t, c.version, list.ResourceVersion)
				}
				assert.Equal(t, c.code == 504, apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge))

				var streamed []string
				var streamErr error
				for e, err := range f.events.All(t.Context(), "ns", c.opts) {
					streamErr = err
					if err == nil {
						streamed = append(streamed, brief(e)...)
					}
				}
				assert.Equal(t, c.items, streamed)
				assert.Equal(t, c.code, codeOf(t, streamErr))
			})
		}
	})
}

func TestSemanticsOfWatch(t *testing.T) {
	initial := func(send bool, version string) options {
		return options{SendInitialEvents: &send, ResourceVersionMatch: notOlderThan, ResourceVersion: version, AllowWatchBookmarks: true}
	}
	// Once the watch has begun, d is created at 7 and e at 8.
	state := []string{"ADDED a@5", "ADDED c@4", "ADDED d@7"}
	markedState := []string{"ADDED a@5", "ADDED c@4", "END @6", "ADDED d@7"}
	after4 := []string{"MODIFIED a@5", "DELETED b@6", "ADDED d@7"}
	cases := map[string]struct {
		opts   options
		events []string
		code   int
	}{
		"plain, unset":                   {opts: options{}, events: state},
		"plain, 0":                       {opts: options{ResourceVersion: "0"}, events: state},
		"plain, N":                       {opts: options{ResourceVersion: "4"}, events: after4},
		"plain, at the floor":            {opts: options{ResourceVersion: "3"}, events: append([]string{"ADDED c@4"}, after4...)},
		"plain, below the floor":         {opts: options{ResourceVersion: "2"}, events: []string{"ERROR 410", closed}},
		"plain, future":                  {opts: options{ResourceVersion: "7"}, events: []string{"ADDED e@8"}},
		"initial events, unset":          {opts: initial(true, ""), events: markedState},
		"initial events, 0":              {opts: initial(true, "0"), events: markedState},
		"initial events, N":              {opts: initial(true, "4"), events: markedState},
		"initial events, compacted":      {opts: initial(true, "2"), events: markedState},
		"initial events, future":         {opts: initial(true, "7"), events: []string{"ERROR 504", closed}},
		"initial events, no bookmarks":   {opts: options{SendInitialEvents: new(true), ResourceVersionMatch: notOlderThan}, events: state},
		"no initial events, unset":       {opts: initial(false, ""), events: []string{"ADDED d@7"}},
		"no initial events, 0":           {opts: initial(false, "0"), events: []string{"ADDED d@7"}},
		"no initial events, N":           {opts: initial(false, "4"), events: after4},
		"initial events without a match": {opts: options{SendInitialEvents: new(true)}, code: 422},
		"initial events with Exact":      {opts: options{SendInitialEvents: new(true), ResourceVersionMatch: exact, ResourceVersion: "4"}, code: 422},
		"a match without initial events": {opts: options{ResourceVersionMatch: notOlderThan, ResourceVersion: "4"}, code: 422},
		"malformed version":              {opts: options{ResourceVersion: "four"}, code: 500},
		"unknown field":                  {opts: options{FieldSelector: "colour=red"}, code: 400},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, f *fixture) {
				writeHistory(f)
				w, err := f.events.Watch(t.Context(), "ns", c.opts)
				require.Equal(t, c.code, codeOf(t, err), "%v", err)
				f.create("d", "e")
				expect(t, w, c.events...)
			})
		})
	}
}

func TestAnExpiredPageOffersTheRestFromTheLatestState(t *testing.T) {
	f := inMemory(t)
	f.create("a", "b", "c")
	first := f.list(options{Limit: 1})
	f.compact(f.update("c"))

	_, err := f.events.List(t.Context(), "ns", options{Limit: 1, Continue: first.Continue})
	var status *apierrors.StatusError
	require.ErrorAs(t, err, &status)
	assert.True(t, apierrors.IsResourceExpired(err))
	assert.Equal(t, []string{"b@3", "c@5"}, brief(f.list(options{Continue: status.ErrStatus.Continue}).Items...))
}
