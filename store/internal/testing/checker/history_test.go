package checker

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"
)

const ms = time.Millisecond

var (
	created    = event{watch.Added, object{key: 0, rev: 2, value: 1}}
	updated    = event{watch.Modified, object{key: 0, rev: 3, value: 2}}
	shortLived = event{watch.Added, object{key: 1, rev: 4, value: 3}}
	expired    = event{watch.Deleted, object{key: 1, rev: 5, value: 3}}
)

func bookmark(rev int64) event {
	return event{watch.Bookmark, object{rev: rev}}
}

func unnumbered(changes ...event) []event {
	for i := range changes {
		changes[i].rev = 0
	}
	return changes
}

// validHistory has a create, a transaction of unknown outcome that is applied after
// its caller has given up, a write that is applied after the run, an expiry and
// some reads.
func validHistory() *history {
	return &history{
		first: 1, last: 5, lastRead: 40 * ms,
		calls: []call{
			{begin: 1 * ms, end: 2 * ms, changes: []event{created}},
			{begin: 3 * ms, end: 4 * ms, changes: unnumbered(updated, shortLived), unknown: true},
			{begin: 5 * ms, end: 6 * ms, found: []object{created.object}},
			{begin: 5 * ms, end: 6 * ms, changes: []event{{watch.Added, object{key: 2, value: 4}}}, unknown: true},
			{begin: 11 * ms, end: 12 * ms, notCurrent: []object{created.object}},
			{begin: 21 * ms, end: 22 * ms, head: 5},
			{begin: 41 * ms, end: 42 * ms, head: 6},
		},
		observed:    []observedChange{{created, 2 * ms}, {updated, 10 * ms}, {shortLived, 10 * ms}, {expired, 20 * ms}},
		snapshots:   []snapshot{{rev: 4, objects: []object{updated.object, shortLived.object}}},
		tooOldReads: []tooOldRead{{rev: 2, floor: 3}},
		streams: []stream{
			{after: 1, events: []event{created, bookmark(2), updated, shortLived, expired}},
			{filter: filter{color: "dark"}, after: 2, events: []event{{watch.Deleted, object{key: 0, rev: 3, value: 1}}, shortLived}},
			{filter: filter{name: "name0"}, after: 2, events: []event{updated, bookmark(5)}},
		},
	}
}

func TestAValidHistoryPasses(t *testing.T) {
	h := validHistory()
	require.NoError(t, h.verify())
	assert.Equal(t, Report{Changes: 4, UnknownApplied: 1, Expiries: 1}, h.report)
}

func TestEachViolationIsFound(t *testing.T) {
	late := func(c call) func(*history) {
		c.begin, c.end = 30*ms, 31*ms
		return func(h *history) { h.calls = append(h.calls, c) }
	}
	sent := func(events ...event) func(*history) {
		return func(h *history) { h.streams[0].events = events }
	}
	for name, c := range map[string]struct {
		corrupt func(*history)
		want    string
	}{
		"a stale get":                    {late(call{found: []object{created.object}}), "not linearizable: no order has a place for {30ms"},
		"a stale list":                   {late(call{head: 4}), "not linearizable"},
		"a list from the future":         {late(call{head: 6}), "not linearizable"},
		"a false conflict":               {late(call{notCurrent: []object{updated.object}}), "not linearizable"},
		"a list amid a transaction":      {func(h *history) { h.calls[2] = call{begin: 5 * ms, end: 6 * ms, head: 3} }, "not linearizable"},
		"a lost write":                   {late(call{changes: []event{{watch.Added, object{key: 5, rev: 6, value: 7}}}}), "a write is lost"},
		"a revision given twice":         {late(call{changes: []event{created}}), "given to both"},
		"half a transaction":             {func(h *history) { h.last, h.observed = 3, h.observed[:2] }, "in whole or in part"},
		"a failed write that is applied": {func(h *history) { h.calls = slices.Delete(h.calls, 1, 2) }, "nothing caused MODIFIED"},
		"an early expiry":                {func(h *history) { h.observed[3].at = 4 * ms }, "nothing caused DELETED"},
		"a gap in the change log":        {func(h *history) { h.observed = slices.Delete(h.observed, 1, 2) }, "a gap or a repeat"},
		"a change log that stops short":  {func(h *history) { h.observed = h.observed[:3] }, "a gap or a repeat"},
		"a wrong exact list":             {func(h *history) { h.snapshots[0].rev = 3 }, "at revision 3 has"},
		"a 410 at the floor":             {func(h *history) { h.tooOldReads[0].rev = 3 }, "a 410 at revision 3"},
		"a dropped event":                {sent(created, shortLived), "a gap: ADDED"},
		"a bad resumption":               {sent(updated), "a gap: MODIFIED"},
		"a repeated event":               {sent(created, created), "repeated or out of order"},
		"an early bookmark":              {sent(created, bookmark(3), updated), "a gap: BOOKMARK @3"},
		"a bookmark that goes back":      {sent(created, updated, bookmark(2)), "repeated or out of order"},
		"an unselected event":            {func(h *history) { h.streams[2].events[1] = shortLived }, "was sent for"},
		"a missed transition":            {func(h *history) { h.streams[1].events[0] = updated }, "was sent for"},
	} {
		t.Run(name, func(t *testing.T) {
			h := validHistory()
			c.corrupt(h)
			assert.ErrorContains(t, h.verify(), c.want)
		})
	}
}
