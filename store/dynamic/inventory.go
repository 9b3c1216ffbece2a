package dynamic

import (
	"cmp"
	"context"
	"slices"

	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/kube/sealed"
)

// Inventory is what a database holds. It counts live objects, and not those in history.
type Inventory struct {
	// Resources are what the function [Resources] returns.
	Resources []Resource
	// Encryption says how the objects of a resource are stored, by its key prefix. It
	// leaves out a resource that has no encrypted object and is not meant to have any.
	Encryption map[string][]KeyUsage
	// Uncatalogued is the number of objects of no known resource, which cannot be
	// read. An import from etcd can leave such objects.
	Uncatalogued int64
}

// KeyUsage is how many objects are encrypted with one key.
type KeyUsage struct {
	// Provider is as in an EncryptionConfiguration: "aescbc", "aesgcm", "secretbox",
	// "kms-v1", "kms-v2", or "identity" for plaintext. It is "unknown" for the output
	// of a program's own codec or transformer.
	Provider string `json:"provider"`
	// Name is that of the key, or with KMS that of the provider.
	Name string `json:"name,omitempty"`
	// KeyID is the key service's own name for its key. Only KMS v2 has one.
	KeyID   string `json:"keyID,omitempty"`
	Objects int64  `json:"objects"`
}

// Inventory looks at every live object, and decodes none.
func (v View) Inventory(ctx context.Context) (Inventory, error) {
	d, err := v.inspect(ctx)
	if err != nil {
		return Inventory{}, err
	}
	measured, err := d.source.Measure(ctx, "")
	if err := cmp.Or(err, d.warnOfSecondHomes(ctx, d.resources)); err != nil {
		return Inventory{}, err
	}
	inventory := Inventory{Encryption: map[string][]KeyUsage{}, Uncatalogued: measured[""].Objects}
	for _, r := range d.resources {
		contents := measured[r.KeyPrefix]
		counted := r.with(contents)
		inventory.Resources = append(inventory.Resources, counted)
		if contents.Objects > 0 && (r.Encrypted || counted.Encrypted) {
			inventory.Encryption[r.KeyPrefix] = keyUsages(contents)
		}
	}
	return inventory, nil
}

func keyUsages(contents source.Contents) (usages []KeyUsage) {
	for key, objects := range contents.ByKey {
		usages = append(usages, KeyUsage{key.Provider, key.Name, key.ID, objects})
	}
	slices.SortFunc(usages, func(a, b KeyUsage) int {
		return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Name, b.Name), cmp.Compare(a.KeyID, b.KeyID))
	})
	return usages
}

func (d *database) measure(ctx context.Context, r *Resource) error {
	measured, err := d.source.Measure(ctx, r.KeyPrefix)
	*r = r.with(measured[r.KeyPrefix])
	return err
}

// trustOnlyStoredEncryption lets r be read if its apiserver has yet to encrypt any of its objects.
func (d *database) trustOnlyStoredEncryption(ctx context.Context, r *Resource) error {
	if !r.Encrypted {
		return nil
	}
	return d.measure(ctx, r)
}

// with returns r, as the catalogue has it, with what is known from its objects. The
// catalogue tells only whether the last apiserver to start was set up to encrypt.
func (r Resource) with(contents source.Contents) Resource {
	r.Objects, r.Bytes, r.Overdue = contents.Objects, contents.Bytes, contents.Overdue
	if contents.WithoutTTL == 0 {
		r.TTL = contents.LongestTTL
	}
	r.Encrypted = r.Encrypted && (contents.Objects == 0 || contents.ByKey[sealed.Unknown] > 0)
	for key := range contents.ByKey {
		r.Encrypted = r.Encrypted || key.IsEncrypted()
	}
	return r
}
