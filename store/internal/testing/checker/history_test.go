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
	created   = event{watch.Added, object{key: 0, rev: 2, value: 1}}
	lightened = event{watch.Modified, object{key: 0, rev: 3, value: 2}}
	fleeting  = event{watch.Added, object{key: 1, rev: 4, value: 3}}
	expired   = event{watch.Deleted, object{key: 1, rev: 5, value: 3}}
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

// soundHistory has a create, a transaction of unknown outcome that lands after
// its caller has given up, a write that lands after the run, an expiry and
// some reads.
func soundHistory() *history {
	return &history{
		first: 1, last: 5, lastRead: 40 * ms,
		calls: []call{
			{begin: 1 * ms, end: 2 * ms, changes: []event{created}},
			{begin: 3 * ms, end: 4 * ms, changes: unnumbered(lightened, fleeting), unknown: true},
			{begin: 5 * ms, end: 6 * ms, found: []object{created.object}},
			{begin: 5 * ms, end: 6 * ms, changes: []event{{watch.Added, object{key: 2, value: 4}}}, unknown: true},
			{begin: 11 * ms, end: 12 * ms, ruledOut: []object{created.object}},
			{begin: 21 * ms, end: 22 * ms, head: 5},
			{begin: 41 * ms, end: 42 * ms, head: 6},
		},
		sightings: []sighting{{created, 2 * ms}, {lightened, 10 * ms}, {fleeting, 10 * ms}, {expired, 20 * ms}},
		snapshots: []snapshot{{rev: 4, objects: []object{lightened.object, fleeting.object}}},
		refusals:  []refusal{{rev: 2, floor: 3}},
		streams: []stream{
			{after: 1, events: []event{created, bookmark(2), lightened, fleeting, expired}},
			{filter: filter{shade: "dark"}, after: 2, events: []event{{watch.Deleted, object{key: 0, rev: 3, value: 1}}, fleeting}},
			{filter: filter{name: "name0"}, after: 2, events: []event{lightened, bookmark(5)}},
		},
	}
}

func TestASoundHistoryPasses(t *testing.T) {
	h := soundHistory()
	require.NoError(t, h.judge())
	assert.Equal(t, Report{Changes: 4, Landed: 1, Expiries: 1}, h.report)
}

func TestEachBrokenPromiseIsFound(t *testing.T) {
	late := func(c call) func(*history) {
		c.begin, c.end = 30*ms, 31*ms
		return func(h *history) { h.calls = append(h.calls, c) }
	}
	sent := func(events ...event) func(*history) {
		return func(h *history) { h.streams[0].events = events }
	}
	for name, c := range map[string]struct {
		spoil func(*history)
		want  string
	}{
		"a stale get":               {late(call{found: []object{created.object}}), "not linearizable: no order has a place for {30ms"},
		"a stale list":              {late(call{head: 4}), "not linearizable"},
		"a list from the future":    {late(call{head: 6}), "not linearizable"},
		"a false conflict":          {late(call{ruledOut: []object{lightened.object}}), "not linearizable"},
		"a list amid a transaction": {func(h *history) { h.calls[2] = call{begin: 5 * ms, end: 6 * ms, head: 3} }, "not linearizable"},
		"a lost write":              {late(call{changes: []event{{watch.Added, object{key: 5, rev: 6, value: 7}}}}), "a write is lost"},
		"a revision given twice":    {late(call{changes: []event{created}}), "given to both"},
		"half a transaction":        {func(h *history) { h.last, h.sightings = 3, h.sightings[:2] }, "in whole or in part"},
		"a failed write that lands": {func(h *history) { h.calls = slices.Delete(h.calls, 1, 2) }, "nothing caused MODIFIED"},
		"an early expiry":           {func(h *history) { h.sightings[3].at = 4 * ms }, "nothing caused DELETED"},
		"a gap in the ledger":       {func(h *history) { h.sightings = slices.Delete(h.sightings, 1, 2) }, "a gap or a repeat"},
		"a ledger that stops short": {func(h *history) { h.sightings = h.sightings[:3] }, "a gap or a repeat"},
		"a wrong exact list":        {func(h *history) { h.snapshots[0].rev = 3 }, "at revision 3 has"},
		"a 410 at the floor":        {func(h *history) { h.refusals[0].rev = 3 }, "a 410 at revision 3"},
		"a dropped event":           {sent(created, fleeting), "a gap: ADDED"},
		"a bad resumption":          {sent(lightened), "a gap: MODIFIED"},
		"a repeated event":          {sent(created, created), "repeated or out of order"},
		"an early bookmark":         {sent(created, bookmark(3), lightened), "a gap: BOOKMARK @3"},
		"a bookmark that goes back": {sent(created, lightened, bookmark(2)), "repeated or out of order"},
		"an unselected event":       {func(h *history) { h.streams[2].events[1] = fleeting }, "was sent for"},
		"a missed transition":       {func(h *history) { h.streams[1].events[0] = lightened }, "was sent for"},
	} {
		t.Run(name, func(t *testing.T) {
			h := soundHistory()
			c.spoil(h)
			assert.ErrorContains(t, h.judge(), c.want)
		})
	}
}
