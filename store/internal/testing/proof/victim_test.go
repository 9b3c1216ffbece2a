package proof_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// victimVariable holds orders, and makes the test binary a victim: a process
// that uses a database, and tells its parent of it, until it is killed.
const victimVariable = "LOGBOOK_PROOF_VICTIM"

type phase string

const (
	recovery   phase = "recovery"
	checkpoint phase = "checkpoint"
	compaction phase = "compaction"
)

type orders struct {
	Dir string
	// The victim kills itself before the Nth write or sync in the phase, if there is one.
	Phase phase
	Nth   int64
	// CompactOnly replaces the workload with one compaction to the head, and a kill.
	CompactOnly bool
}

// news is a line of the victim's output.
type news struct {
	Facts        []fact `json:",omitempty"`
	Floor        int64  `json:",omitempty"`
	Begun, Ended phase  `json:",omitempty"`
}

type victim struct {
	orders
	counting atomic.Bool // the phase of the orders is under way
	seen     atomic.Int64
	syncs    int // of the archive, which has two in each commit

	telling sync.Mutex
}

// runVictim returns only if something has gone wrong.
func runVictim(encoded string) error {
	v := &victim{}
	if err := json.Unmarshal([]byte(encoded), &v.orders); err != nil {
		return err
	}
	r := newRig(v.Dir)
	r.options.SegmentBytes, r.options.CheckpointBytes, r.intercept = 64<<10, 16<<10, v.intercept

	v.tell(news{Begun: recovery})
	db, err := r.open()
	if err != nil {
		return err
	}
	v.tell(news{Ended: recovery})
	if !v.CompactOnly {
		return v.work(db)
	}
	v.tell(news{Begun: compaction})
	if err := db.Compact(context.Background(), db.Stats().Revision.String()); err != nil {
		return err
	}
	v.tell(news{Ended: compaction})
	return killSelf()
}

func (v *victim) tell(n news) {
	v.telling.Lock()
	defer v.telling.Unlock()
	if v.Phase != "" && (n.Begun == v.Phase || n.Ended == v.Phase) {
		v.counting.Store(n.Begun == v.Phase)
	}
	if err := json.NewEncoder(os.Stdout).Encode(n); err != nil {
		panic(err) // the parent has gone
	}
}

func (v *victim) intercept(op operation) error {
	inArchive := op.file == archiveName
	if inArchive && v.syncs%2 == 0 {
		v.tell(news{Begun: checkpoint})
	}
	if v.counting.Load() && v.seen.Add(1) == v.Nth {
		return killSelf()
	}
	if inArchive && op.isSync() {
		if v.syncs++; v.syncs%2 == 0 {
			v.tell(news{Ended: checkpoint})
		}
	}
	return nil
}

func killSelf() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return errors.Join(errors.New("a kill did not end the process"), self.Kill())
}

func (v *victim) work(db database) error {
	const writers, stepsPerCompaction = 4, 40
	ctx, failed, stepped := context.Background(), make(chan error), make(chan struct{}, stepsPerCompaction)
	repeat := func(task func() error) {
		for {
			if err := task(); err != nil {
				failed <- err
			}
		}
	}
	for i := range writers {
		go repeat(func() error {
			facts, err := db.step(ctx, fmt.Sprint("writer", i))
			v.tell(news{Facts: facts})
			stepped <- struct{}{}
			return err
		})
	}
	go repeat(func() error { return v.watch(ctx, db) })
	go repeat(func() error {
		for range stepsPerCompaction {
			<-stepped
		}
		v.tell(news{Begun: compaction})
		floor, err := db.compactBehind(ctx)
		v.tell(news{Ended: compaction, Floor: floor})
		return err
	})
	return <-failed
}

// watch returns nil when compaction has overtaken it.
func (v *victim) watch(ctx context.Context, db database) error {
	w, err := db.maps.Watch(ctx, "", metav1.ListOptions{ResourceVersion: db.Stats().Revision.String()})
	if err != nil {
		return err
	}
	for event := range w.ResultChan() {
		if m, ok := event.Object.(*corev1.ConfigMap); ok {
			v.tell(news{Facts: []fact{factOf(m, event.Type == watch.Deleted)}})
		} else if err := apierrors.FromObject(event.Object); !apierrors.IsResourceExpired(err) {
			return err
		}
	}
	return nil
}
