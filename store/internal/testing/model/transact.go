package model

import (
	"os"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"pgregory.net/rapid"

	"github.com/logbook/logbook/store"
)

// modelTx is what a transaction has done so far.
type modelTx struct {
	state   map[string]*corev1.Event // with its writes, which have no version yet
	order   []string                 // the keys, by their first writes
	created map[string]bool          // the keys that have got a new UID
	results map[string]*corev1.Event // what the last write of each key returned
}

// Transact lists and writes, often one object several times.
func (m *machine) Transact(t *rapid.T) {
	staged := modelTx{state: m.model.at(m.model.head()), created: map[string]bool{}, results: map[string]*corev1.Event{}}
	abort := rapid.Bool().Draw(t, "abort")
	err := m.db.Transact(t.Context(), func(tx *store.Tx) error {
		require.Empty(t, staged.order, "it has no rival, so it runs once")
		for _, e := range rapid.SliceOfN(anyEvent, 1, 8).Draw(t, "events") {
			staged.write(t, m.events.In(tx), e)
			if rapid.Bool().Draw(t, "list") {
				staged.list(t, m.events.In(tx))
			}
		}
		if abort {
			return os.ErrInvalid
		}
		return nil
	})
	if abort {
		require.Equal(t, os.ErrInvalid, err)
		return
	}
	require.NoError(t, err)
	for _, key := range staged.order {
		after, commit := staged.state[key], m.model.write
		if after == nil && m.model.current(key) == nil {
			continue
		}
		if staged.created[key] {
			commit = m.model.change
		}
		want := commit(key, after)
		require.Equal(t, want.ResourceVersion, staged.results[key].ResourceVersion)
	}
}

// write creates e if it is absent, and otherwise updates or deletes it.
func (s *modelTx) write(t *rapid.T, events store.TxCollection[*corev1.Event], e *corev1.Event) {
	key := keyOf(e)
	result, err := events.Create(e)
	require.Equal(t, s.state[key] != nil, apierrors.IsAlreadyExists(err), "%v", err)
	switch {
	case s.state[key] == nil:
		s.state[key], s.created[key] = e, true
	case rapid.Bool().Draw(t, "delete"):
		result, err = events.Delete(e.Namespace, e.Name, nil)
		e = s.state[key]
		delete(s.state, key)
	default:
		result, err = events.Update(e)
		s.state[key] = e
	}
	require.NoError(t, err)
	require.Equal(t, content(e), content(result))
	s.results[key] = result
	if !slices.Contains(s.order, key) {
		s.order = append(s.order, key)
	}
}

func (s *modelTx) list(t *rapid.T, events store.TxCollection[*corev1.Event]) {
	f := anyFilter.Draw(t, "filter")
	opts := f.options()
	opts.Limit = rapid.Int64Range(0, 2).Draw(t, "limit")
	got, err := events.List(f.namespace, opts)
	require.NoError(t, err)
	want := f.selectFrom(s.state, opts.Limit)
	require.Len(t, got, len(want))
	for i := range want {
		require.Equal(t, keyOf(want[i])+content(want[i]), keyOf(got[i])+content(got[i]))
	}
}
