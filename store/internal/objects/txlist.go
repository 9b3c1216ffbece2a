package objects

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/secondary"
)

// txView is a transaction's lists through one handle. It files them, and the staged objects,
// by indexed value, so that many lists and many writes do not cost the product of the two.
type txView struct {
	handle *Handle
	scope  mvcc.Scope // it has those of all the lists
	lists  map[secondary.Term][]Selection

	staged    map[secondary.Term][]*record.Record
	putsFiled int // how many of Tx.puts
}

// anyTerm is a term that every object has, for the lists that use no index.
var anyTerm = secondary.Term{Index: -1}

func (s Selection) term() secondary.Term {
	if s.Term == nil {
		return anyTerm
	}
	return *s.Term
}

// turnKey is where the transactions that make the same list take turns. It is no object's key.
func (s Selection) turnKey() string {
	return fmt.Sprint("?", s.Scope.Key, s.term())
}

// phantom is a change of an object that a list selects, or did.
type phantom struct {
	key, turnKey string
}

// List returns private copies of the selected objects in key order, with the writes of tx laid over them. A
// positive limit cuts them short. The commit requires that nothing that s selects has changed, come or gone.
func (tx *Tx) List(h *Handle, s Selection, limit int64) ([]runtime.Object, error) {
	var found map[string]Item
	err := tx.readSnapshot(s.turnKey(), func() (err error) {
		found, err = tx.listStored(h, s, limit)
		return err
	})
	view := tx.noteList(h, s) // even a failure is something that the function has seen
	if err != nil {
		return nil, err
	}
	if err := tx.addStaged(view, s, found); err != nil {
		return nil, err
	}
	keys := slices.Sorted(maps.Keys(found))
	if 0 < limit && limit < int64(len(keys)) {
		keys = keys[:limit]
	}
	objects := make([]runtime.Object, len(keys))
	for i, key := range keys {
		objects[i] = found[key].Own()
	}
	return objects, nil
}

// listStored leaves out the keys that tx has changed.
func (tx *Tx) listStored(h *Handle, s Selection, limit int64) (map[string]Item, error) {
	found := map[string]Item{}
	for r, err := range h.candidates(tx.ctx, Query{Selection: s, Limit: limit}, tx.rev) {
		if err != nil {
			return nil, err
		}
		if k := tx.keys[r.Key]; k != nil && k.record != k.stored {
			continue
		}
		item, err := s.readIfSelected(tx.ctx, r, h.Read)
		if err != nil {
			return nil, err
		}
		if item.Object != nil {
			found[r.Key] = item
		}
		if limit > 0 && int64(len(found)) == limit {
			break
		}
	}
	return found, nil
}

func (tx *Tx) noteList(h *Handle, s Selection) *txView {
	i := slices.IndexFunc(tx.views, func(v *txView) bool { return v.handle == h })
	if i < 0 {
		i = len(tx.views)
		tx.views = append(tx.views, &txView{
			handle: h, scope: s.Scope, lists: map[secondary.Term][]Selection{}, staged: map[secondary.Term][]*record.Record{},
		})
	}
	view := tx.views[i]
	if view.scope != s.Scope {
		view.scope = mvcc.Scope{Key: h.Prefix}
	}
	view.lists[s.term()] = append(view.lists[s.term()], s)
	return view
}

func (tx *Tx) addStaged(view *txView, s Selection, found map[string]Item) error {
	h := view.handle
	for ; view.putsFiled < len(tx.puts); view.putsFiled++ {
		r := tx.puts[view.putsFiled]
		if !h.Resource.Contains(r.Key) {
			continue
		}
		_, terms, err := h.readWithTerms(tx.ctx, r)
		if err != nil {
			return err
		}
		for _, term := range terms {
			view.staged[term] = append(view.staged[term], r)
		}
	}
	for _, r := range view.staged[s.term()] {
		if tx.keys[r.Key].record != r || !s.Scope.Contains(r.Key) {
			continue
		}
		item, err := s.readIfSelected(tx.ctx, r, h.readWithoutKeeping)
		if err != nil {
			return err
		}
		if item.Object != nil {
			found[r.Key] = item
		}
	}
	return nil
}

// readWithTerms returns the object in r, which is not to be altered, and each term under which a list may select it.
func (h *Handle) readWithTerms(ctx context.Context, r *record.Record) (runtime.Object, []secondary.Term, error) {
	item, err := h.readWithoutKeeping(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	terms, err := secondary.TermsOf(item.Object, h.Indexes)
	if err != nil {
		return nil, nil, &UnreadableError{Key: r.Key, Rev: r.Rev, Err: err}
	}
	return item.Object, append(terms, anyTerm), nil
}

// listsUnchangedThrough reports whether every list would give the same at head.
// If it cannot tell it says no, and the next attempt meets the cause itself.
func (tx *Tx) listsUnchangedThrough(head int64) bool {
	for _, view := range tx.views {
		if view.handle.Resource.LastRev() <= tx.rev { // which holds even if that history is gone
			continue
		}
		for c, err := range view.handle.Resource.Changes(tx.ctx, view.scope, tx.rev, head) {
			if err != nil {
				return false
			}
			for _, r := range [...]*record.Record{c.Prev, c.Record} {
				if list, found := view.listThatSelects(tx.ctx, r); found {
					tx.phantom = &phantom{c.Key, list.turnKey()}
					return false
				}
			}
		}
	}
	return true
}

// listThatSelects also finds one if the object cannot be read.
func (v *txView) listThatSelects(ctx context.Context, r *record.Record) (_ Selection, found bool) {
	if r == nil || r.Deleted {
		return Selection{}, false
	}
	obj, terms, err := v.handle.readWithTerms(ctx, r)
	if err != nil {
		return Selection{Scope: v.scope}, true
	}
	for _, term := range terms {
		for _, s := range v.lists[term] {
			if !s.Scope.Contains(r.Key) {
				continue
			}
			if selected, err := s.selects(r, obj); selected || err != nil {
				return s, true
			}
		}
	}
	return Selection{}, false
}

// commitWithLists checks the changes since the snapshot, and commits unless there are more by then. If there
// are, it checks those too and tries again, which needs no new run of the function. See mvcc/pause.go.
func (tx *Tx) commitWithLists(writes []Write) error {
	txn := tx.txn()
	for _, view := range tx.views {
		txn.Idle.Resources = append(txn.Idle.Resources, view.handle.Resource)
	}
	for tx.advanceSnapshot() { // most of the checking, before anyone has to wait for it
		if err := tx.commitInPause(txn, writes); !errors.Is(err, mvcc.ErrConflict) {
			return err
		}
	}
	return mvcc.ErrConflict
}

func (tx *Tx) commitInPause(txn mvcc.Txn, writes []Write) error {
	// The writes that were under way spoil a few. If more do, the pause has lapsed, or they are another replica's.
	const attempts = 8
	ctx, resume, err := tx.store.engine.Pause(tx.ctx, txn)
	if err != nil {
		return err
	}
	defer resume()
	for i := 0; i < attempts && tx.advanceSnapshot(); i++ {
		txn.Idle.Since = tx.rev
		if err := tx.store.commit(ctx, txn, writes...); !errors.Is(err, mvcc.ErrConflict) {
			return err
		}
	}
	return mvcc.ErrConflict
}
