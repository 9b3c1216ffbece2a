package mvcc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
)

// The bounds of one transaction.
const (
	MaxTxnOps   = 4096
	MaxTxnBytes = 64 << 20
	MaxKeyBytes = 4096

	// freeMetaGrowth is how much existing metadata entries may grow in a full database.
	// A deletion that also stores its position, as a mirror's does, must not be refused.
	freeMetaGrowth = 1 << 10

	// These keep the frame of a bulk transaction well within what the journal can express.
	maxBulkOps   = 1 << 24
	maxBulkBytes = 1 << 30
)

// ErrConflict says that a key was not as a transaction expected. Nothing was written.
var ErrConflict = errors.New("a key has changed since it was read")

// Action is what an Op does.
type Action uint8

// The actions. Each first checks the key's revision.
const (
	Check Action = iota
	Put
	Delete
)

// Op is a compare-and-swap on one key.
type Op struct {
	Action Action
	Key    string
	// Expect is the revision that the key must have; 0 if it must be absent.
	Expect int64
	// Value, Expiry and Lease are those of a Put. The engine keeps Value.
	Value  []byte
	Expiry int64
	Lease  int64 // it is stored only if the database keeps lineages
	// Terminating says that a Put is a step of its object's deletion, and adds little. A full database takes it as a Delete.
	Terminating bool
}

// MetaOp is a compare-and-swap on one metadata entry.
type MetaOp struct {
	// Expect is the entry as it was read, which names the key.
	Expect record.Meta
	Value  []byte // empty to remove the entry
}

// writes reports whether op does more than compare.
func (op MetaOp) writes() bool {
	return !bytes.Equal(op.Value, op.Expect.Value)
}

// Range is the keys of a scope from Start on, as they were at Rev.
type Range struct {
	Scope Scope
	Start string
	Rev   int64
}

// Idle is some resources that have not changed since a revision.
type Idle struct {
	Resources []*Resource
	Since     int64
}

// Txn is a transaction: all of it happens, or none. Each Put and Delete takes
// the next revision, in order.
type Txn struct {
	Ops  []Op
	Meta []MetaOp
	// Unchanged, if set, is a range in which no key may have changed or appeared. Checking it visits them all.
	Unchanged *Range
	// Idle must hold too, which costs nothing to check.
	Idle Idle
	// IgnoreSizeLimit exempts the transaction from the size limit.
	IgnoreSizeLimit bool
	// Bulk lifts the bounds of a transaction, for an import. Other writers wait for all of it.
	Bulk bool

	// Only the engine's own expiry and compaction set these.
	floor       int64 // if above the current one, the new floor
	skipChanged bool  // an Op whose key has changed is left out; it is a conflict only if all are
	urgent      bool  // it goes to the front of the queue, however full

	lastResort bool // it deletes, and compaction could make no room for that on disk
}

// Writes reports whether t does more than compare.
func (t *Txn) Writes() bool {
	return slices.ContainsFunc(t.Ops, func(op Op) bool { return op.Action != Check }) || slices.ContainsFunc(t.Meta, MetaOp.writes)
}

// cost is the size of a transaction, as the limits count it.
type cost struct {
	ops      int
	writes   int
	bytes    int
	largest  int  // the bytes of the largest write
	expiring int  // the puts that have an expiry
	grows    bool // the size limit applies
}

func (c cost) plus(other cost) cost {
	return cost{
		ops:      c.ops + other.ops,
		writes:   c.writes + other.writes,
		bytes:    c.bytes + other.bytes,
		largest:  max(c.largest, other.largest),
		expiring: c.expiring + other.expiring,
		grows:    c.grows || other.grows,
	}
}

func costOfWrite(size int, grows bool) cost {
	return cost{writes: 1, bytes: size, largest: size, grows: grows}
}

func (c cost) fits(capacity log.Capacity) bool {
	return capacity.Fits(c.writes, c.bytes)
}

func (t *Txn) validate(objectLimit int, capacity log.Capacity, lineageBytes int) (c cost, err error) {
	c.ops = len(t.Ops) + len(t.Meta)
	var keys, metaKeys keySet
	for _, op := range t.Ops {
		if op.Action == Check {
			continue
		}
		if len(op.Value) > objectLimit {
			return c, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
				"%q takes %d bytes, and the limit for one object is %d", op.Key, len(op.Value), objectLimit))
		}
		if op.Action == Delete && op.Expect == 0 {
			return c, fmt.Errorf("the deletion of %q names no revision", op.Key)
		}
		if err := keys.add(op.Key); err != nil {
			return c, err
		}
		c = c.plus(costOfWrite(len(op.Key)+len(op.Value)+lineageBytes, op.Action == Put && !op.Terminating))
		if op.Expiry != 0 {
			c.expiring++
		}
	}
	metaGrowth := 0
	for _, op := range t.Meta {
		if !op.writes() {
			continue
		}
		if err := metaKeys.add(op.Expect.Key); err != nil {
			return c, err
		}
		c = c.plus(costOfWrite(len(op.Expect.Key)+len(op.Value), len(op.Expect.Value) == 0))
		metaGrowth += len(op.Value) - len(op.Expect.Value)
	}
	c.grows = c.grows || metaGrowth > freeMetaGrowth
	return c, t.checkBounds(c, capacity)
}

func (t *Txn) checkBounds(c cost, capacity log.Capacity) error {
	maxOps, maxBytes := MaxTxnOps, MaxTxnBytes
	if t.Bulk {
		maxOps, maxBytes = maxBulkOps, maxBulkBytes
	}
	if !c.fits(capacity) {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"the write takes %d bytes, and one request to etcd has room for %d: write less at once, or raise the limit of both etcd and the store",
			capacity.Needs(c.writes, c.bytes), capacity.Bytes))
	}
	if c.ops > maxOps || c.bytes > maxBytes {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"the transaction touches %d keys and writes %d bytes, and the limits are %d and %d: split it",
			c.ops, c.bytes, maxOps, maxBytes))
	}
	return nil
}

// keySet refuses bad and repeated keys. It allocates nothing for the first.
type keySet struct {
	first  string
	others map[string]bool
}

func (s *keySet) add(key string) error {
	switch {
	case key == "" || len(key) > MaxKeyBytes:
		return apierrors.NewBadRequest(fmt.Sprintf("the key %.64q has %d bytes, and must have 1 to %d", key, len(key), MaxKeyBytes))
	case key == s.first || s.others[key]:
		return apierrors.NewBadRequest(fmt.Sprintf("%q is written twice, and a transaction may write it once", key))
	case s.first == "":
		s.first = key
	case s.others == nil:
		s.others = map[string]bool{key: true}
	default:
		s.others[key] = true
	}
	return nil
}
