package bench

import (
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// churn updates objects at random, flat out, with a short history. That scatters
// the live versions over the files, which is the worst for their size.
func churn(t *trial) error {
	const samples = 20
	t.row = "Churn/disk"
	if err := t.openLoaded(t.Duration / 2); err != nil {
		return err
	}
	var writes timings
	var disk, needed [samples]float64
	for i := range samples {
		stream := t.random.Uint64()
		_, _, err := t.repeatFor(t.Writers, 5*t.Duration/samples, func(_, n int) error {
			object := rand.New(rand.NewPCG(stream, uint64(n))).IntN(t.Objects)
			return writes.time(func() error { return t.update(object) })
		})
		if err == nil {
			disk[i], needed[i], err = t.usage()
		}
		if err != nil {
			return err
		}
	}
	var meanNeeded float64
	for _, bytes := range needed[samples/2:] {
		meanNeeded += bytes / (samples / 2)
	}
	t.report("Churn/disk", slices.Max(disk[:])/meanNeeded, "x-needed")
	t.report("Churn/disk-growth", slices.Max(disk[:])/slices.Max(disk[:samples*3/4]), "x-in-last-quarter")
	t.reportTime("Churn/write-slowest", writes.quantile(1))
	return nil
}

// usage returns the size of the files, and that of the keys and values that are live or not yet compacted.
func (t *trial) usage() (disk, needed float64, err error) {
	obj := t.Kind.object(0)
	encoded, err := runtime.Encode(t.Kind.Codec, obj)
	if err != nil {
		return 0, 0, err
	}
	head, err := t.storage.GetCurrentResourceVersion(t.ctx)
	if err != nil {
		return 0, 0, err
	}
	retained := int(head) - max(int(t.storage.CompactRevision()), t.Objects)
	err = filepath.WalkDir(t.loadedDir(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() { // it may have just gone
			disk += float64(info.Size())
		}
		return nil
	})
	return disk, float64((t.Objects + retained) * (len(encoded) + len(t.Kind.key(obj)))), err
}
