package log

import (
	"context"
	"errors"

	"github.com/logbook/logbook/store/internal/base/record"
)

// ErrLostRace is a shared log's answer to a group when another engine has
// appended first. Nothing was appended, and the follower has been given what it lacked.
var ErrLostRace = errors.New("another replica has appended first")

// SharedLog is a log that several engines append to. Each engine applies every
// group, its own included, by following the log, so all go through the same states.
//
// Its records are in memory: Read returns all that it is asked for, and copies none.
type SharedLog interface {
	Log
	// Follow starts passing the groups after those loaded to the follower, one
	// call at a time, until Close. Append returns once its group has been passed.
	Follow(Follower)
	// CatchUp returns once the follower has every group that was appended before the call.
	CatchUp(context.Context) error
	// AwaitTurn waits for the engines that have waited longer. Turns only keep
	// an engine from starving: it is Append that keeps the log consistent.
	AwaitTurn() error
	// KeepTurn makes the turn outlast the next Append, long enough for a writer to retry.
	KeepTurn()
	// CheckRoom fails with a 507 if so many writes, of so many bytes in all, would take the
	// room that the log keeps for deletions. Only the committer calls it.
	CheckRoom(writes, bytes int) error
	Capacity() Capacity
}

// Follower applies what happens to a shared log.
type Follower interface {
	// Apply takes the next group.
	Apply(*record.Group)
	// ApplyMissed takes the records of several groups at once, with every metadata entry.
	ApplyMissed(*record.Group)
	// Replace takes the whole log, when groups that the follower lacks are gone.
	Replace(*record.Group) error
}

// Capacity is the most that one group can take. The zero Capacity is no limit.
type Capacity struct {
	Bytes    int
	Overhead int // what each write takes beyond its key and value
}

// Fits reports whether one group has room for so many writes, whose keys and values take so many bytes.
func (c Capacity) Fits(writes, bytes int) bool {
	return c.Bytes == 0 || c.Needs(writes, bytes) <= c.Bytes
}

// Needs returns the room that such a group takes.
func (c Capacity) Needs(writes, bytes int) int {
	return bytes + writes*c.Overhead
}
