package mvcc

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/log"
)

// This file is what the engine does when the volume, or the limit on the files, is full.

// recordOverheadOnDisk is about what a record takes in a file beyond its key and value.
const recordOverheadOnDisk = 128

func (r *request) demand() log.Demand {
	priority := log.Deleting
	switch {
	case r.txn.floor > 0, r.txn.IgnoreSizeLimit, r.txn.lastResort:
		priority = log.Essential
	case r.cost.grows:
		priority = log.Growing
	}
	return r.cost.demand(priority)
}

func (c cost) demand(priority log.Priority) log.Demand {
	return log.Demand{Priority: priority, Writes: c.writes, Bytes: c.bytes, Largest: c.largest}
}

// writes is false for a transaction that only compares.
func (r *request) writes() bool {
	return r.cost.writes > 0 || r.txn.floor > 0
}

// reserveOnDisk has the log secure room for the requests. It answers those that find none, and returns the others.
func (e *Engine) reserveOnDisk(requests []*request) []*request {
	if e.files == nil {
		return requests
	}
	var total cost
	lowest, writing := log.Essential, false
	for _, r := range requests {
		if r.writes() {
			total, lowest, writing = total.plus(r.cost), min(lowest, r.demand().Priority), true
		}
	}
	if !writing {
		return requests
	}
	err := e.files.Reserve(total.demand(lowest))
	switch {
	case err == nil:
		return requests
	case log.IsNoRoom(err) && len(requests) > 1:
		return e.reserveEach(requests)
	}
	failAll(requests, err)
	return nil
}

// reserveEach keeps a write that does not fit from taking the deletions of its group with it.
func (e *Engine) reserveEach(requests []*request) (admitted []*request) {
	var total cost
	var lastErr error
	for _, r := range requests {
		if r.writes() {
			lastErr = e.files.Reserve(total.plus(r.cost).demand(r.demand().Priority))
			if lastErr != nil {
				r.rev, r.err = 0, lastErr
				continue
			}
		}
		total, admitted = total.plus(r.cost), append(admitted, r)
	}
	if lastErr != nil && total.writes > 0 { // the call that failed has replaced the one before
		if err := e.files.Reserve(total.demand(log.Essential)); err != nil {
			failAll(admitted, err)
			return nil
		}
	}
	return admitted
}

// makeRoomOnDisk returns nil if txn, which the log has refused, should be tried again.
// compactionsBefore is the compactor's count of rounds from before txn was submitted.
//
// History gives way, as it does under the size limit. Live objects never do, as
// it may be another program that has filled the volume.
func (e *Engine) makeRoomOnDisk(ctx context.Context, txn *Txn, demand log.Demand, refused error, compactionsBefore int64) error {
	if demand.Priority == log.Essential {
		return refused
	}
	noRoom, _ := errors.AsType[*log.NoRoomError](refused)
	if floor, helps := e.floorToFree(noRoom.Short, demand.Priority); helps {
		if err := e.Compact(ctx, floor); !errors.Is(err, errs.ErrFull) {
			return err
		}
	} else if e.compactor.rounds.Load() != compactionsBefore { // someone else has just freed it
		return nil
	}
	if demand.Priority == log.Deleting {
		return asLastResort(txn, demand, refused)
	}
	e.refusal.Store(&refusal{demand: demand, diskErr: refused})
	e.diskFull.Raise()
	return refused
}

// asLastResort lets a small deletion take the room that is kept for compaction, as nothing
// else can free any. A large one could take so much that no compaction could ever run again.
func asLastResort(txn *Txn, demand log.Demand, refused error) error {
	const maxBytes = 64 << 10
	switch {
	case demand.Bytes+demand.Writes*recordOverheadOnDisk <= maxBytes:
		txn.lastResort = true
		return nil
	case demand.Writes > 1:
		return errs.NoRoom(errs.ErrDeleteFewer)
	}
	return refused
}

// floorToFree returns a floor that frees the bytes that a write is short of, and whether that is worth a try.
func (e *Engine) floorToFree(short int64, priority log.Priority) (floor int64, helps bool) {
	now := e.tasks.Now()
	e.mu.RLock()
	defer e.mu.RUnlock()
	totals := e.index.Totals()
	mostToGain := 2 * (totals.HistoryBytes + totals.HistoryRecords*recordOverheadOnDisk) // a page may be half empty
	if short == 0 || priority == log.Growing && mostToGain < short {
		return 0, false
	}
	keep := min(totals.HistoryBytes-short, threeQuarters(totals.HistoryBytes)-1) // or the next write would call for another round
	return e.floorWithin(now, historyLimits{bytes: keep, footprint: math.MaxInt64})
}

// reportFullDiskInBackground logs when writes start to be refused, and when that ends.
// The writer that is refused cannot, as it may be inside the logger.
func (e *Engine) reportFullDiskInBackground(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.diskFull:
		}
		r := e.refusal.Load()
		if r == nil || r.diskErr == nil {
			continue
		}
		e.tasks.Reporter().Warn("the disk is full: writes that grow the data are refused until there is room", r.diskErr)
		for full := true; full; full = e.stillRefused(e.refusal.Load()) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second): // the disk does not go by the database's clock
			}
		}
		select {
		case <-e.diskFull: // of the refusals meanwhile
		default:
		}
		e.tasks.Reporter().Info("the disk has room again")
	}
}
