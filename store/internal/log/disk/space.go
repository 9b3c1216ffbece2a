package disk

import (
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// Space returns how the files stand for room.
func (l *Log) Space() log.Space {
	return log.Space{FreeBytes: l.dir.freeBytes()}
}

// freeBytes returns the free space of the volume, or -1 if the system does not tell.
func (d directory) freeBytes() int64 {
	usage, err := volume.Stat(d.path)
	if err != nil {
		return -1
	}
	return usage.Free
}
