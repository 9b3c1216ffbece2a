package mvcc

import (
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// follower is the engine as its shared log sees it.
type follower struct {
	*Engine
}

func (f follower) Apply(g *record.Group) {
	f.applyAndPublish(g)
}

func (f follower) ApplyMissed(missed *record.Group) {
	var removals []record.Meta
	for m := range f.ScanMeta("") {
		removals = append(removals, record.Meta{Key: m.Key})
	}
	f.applyAndPublish(&record.Group{State: missed.State, Records: missed.Records, Meta: append(removals, missed.Meta...)})
}

// Replace gives every reader of the old state a 410: the new floor is above its head.
func (f follower) Replace(whole *record.Group) error {
	if err := f.compactor.pause(f.tasks.Lifetime()); err != nil {
		return err
	}
	defer f.compactor.resume()

	chains, meta := keyindex.New(), keyindex.NewMetadata()
	whole.Visit(record.Visitor{Record: func(r *record.Record) { chains.Apply(r) }, Meta: meta.Apply})

	f.mu.Lock()
	defer f.mu.Unlock()
	for chain := range f.index.Chains("", "") {
		f.releaseReplaced(chain.Live())
	}
	f.state, f.index, f.meta = whole.State, chains, meta
	f.noteMetadata()
	for _, resource := range f.resources {
		resource.recount()
	}
	f.published.Store(whole.Head)
	f.expirer.sooner.Raise()
	return nil
}
