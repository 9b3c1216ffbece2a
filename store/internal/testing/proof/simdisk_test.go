package proof_test

import (
	"bytes"
	"math/rand/v2"
)

const sectorSize = 512

// simulatedDisk is the files as a disk has them: what is synced, and writes that are not.
type simulatedDisk struct {
	synced   fileSet
	unsynced map[string][]operation
}

// sectorOutcome says what becomes of one sector of an unsynced write: it returns the
// bytes that reach the disk, or nil for none.
type sectorOutcome func(random *rand.Rand, sector []byte) []byte

func kept(_ *rand.Rand, sector []byte) []byte { return sector }
func dropped(*rand.Rand, []byte) []byte       { return nil }

// reordered lets any sectors arrive before the others. The rest show stale content.
func reordered(random *rand.Rand, sector []byte) []byte {
	return pick(random, sector, nil)
}

// torn lets most sectors arrive, and ends the others in noise.
func torn(random *rand.Rand, sector []byte) []byte {
	if random.IntN(4) > 0 {
		return sector
	}
	sector = bytes.Clone(sector)
	for i := random.IntN(len(sector)); i < len(sector); i++ {
		sector[i] = byte(random.Uint32())
	}
	return sector
}

func (d *simulatedDisk) write(op operation) {
	d.unsynced[op.file] = append(d.unsynced[op.file], op)
}

// sync decides the outcome of a file's unsynced writes. After a failed sync the kernel
// marks the pages clean, so no later sync writes what that one dropped.
func (d *simulatedDisk) sync(file string, random *rand.Rand, outcome sectorOutcome) {
	d.synced[file] = d.contentAfter(file, random, outcome)
	delete(d.unsynced, file)
}

// losePower returns what the next boot could find.
func (d *simulatedDisk) losePower(random *rand.Rand, outcome sectorOutcome) fileSet {
	found := fileSet{}
	for _, file := range dataFiles {
		found[file] = d.contentAfter(file, random, outcome)
	}
	return found
}

func (d *simulatedDisk) contentAfter(file string, random *rand.Rand, outcome sectorOutcome) []byte {
	content := bytes.Clone(d.synced[file])
	for _, op := range d.unsynced[file] {
		if op.truncates && outcome(random, []byte{0}) != nil {
			content = content[:min(len(content), int(op.offset))]
		}
		for offset, rest := int(op.offset), op.data; len(rest) > 0; {
			n := min(len(rest), sectorSize-offset%sectorSize)
			if sector := outcome(random, rest[:n]); sector != nil {
				content = append(content, make([]byte, max(offset+n-len(content), 0))...)
				copy(content[offset:], sector)
			}
			offset, rest = offset+n, rest[n:]
		}
	}
	return content
}
