package etcd

import (
	"strings"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/kube/etcdkeys"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// describe makes a catalogue from what imported objects say of themselves, so that
// they can be read before a server has opened them. It skips those it cannot read.
// The records must be in order of key.
func describe(records []*record.Record) (entries []record.Meta) {
	var described string // the last prefix
	for _, r := range records {
		if described != "" && strings.HasPrefix(r.Key, described) {
			continue
		}
		if found := etcdkeys.Identify(r.Key, r.Value); found.Prefix != "" {
			described = found.Prefix
			entries = append(entries, catalogue.Entry(described, catalogue.Description{
				Group: found.Group, Resource: found.Plural, Kind: found.Kind, Namespaced: found.Namespaced,
			}))
		}
	}
	return entries
}
