package objects

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
)

// readBack takes the object that a write has decoded, to check its bytes, into the
// cache. Nobody then decodes the change again. The nil readBack does nothing.
type readBack struct {
	decodecache.ReadBack
	handle *Handle
}

// readBackFor returns nil if nobody is likely to read the new version: the
// resource has no watcher, and the version that it replaces has not been read.
func (h *Handle) readBackFor(op mvcc.Op, current *record.Record, decoded runtime.Object) *readBack {
	if !h.cacheOwner.IsWatched() && (current == nil || h.cached(current) == nil) {
		return nil
	}
	copied, err := deepCopy(decoded)
	if err != nil {
		return nil // the write does not need a copy, and a reader meets the error itself
	}
	return &readBack{decodecache.ReadBack{Key: op.Key, Value: op.Value, Object: copied}, h}
}

func deepCopy(obj runtime.Object) (_ runtime.Object, err error) {
	defer errs.Recover(&err, "DeepCopyObject")
	return obj.DeepCopyObject(), nil
}

// offer comes before the commit, as a watcher may see the change before its writer is answered.
func (b *readBack) offer() {
	if b != nil {
		b.handle.cacheOwner.ReadBacks.Offer(&b.ReadBack)
	}
}

// keep reads the change at rev, which takes up the offer unless another reader has.
func (b *readBack) keep(ctx context.Context, rev int64) {
	if b != nil && !b.IsTaken() {
		_, _ = b.handle.readChange(ctx, &record.Record{Rev: rev, Key: b.Key, Value: b.Value}) // a later reader meets any error itself
	}
}

func (b *readBack) withdraw() {
	if b != nil && !b.IsTaken() {
		b.handle.cacheOwner.ReadBacks.Withdraw(&b.ReadBack)
	}
}
