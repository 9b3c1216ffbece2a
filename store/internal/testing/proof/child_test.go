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

// childVariable holds a childConfig. It makes the test binary use a database, and
// report what it does to its parent, until it is killed.
const childVariable = "LOGBOOK_PROOF_CHILD"

type phase string

const (
	recovery   phase = "recovery"
	checkpoint phase = "checkpoint"
	compaction phase = "compaction"
	shrinking  phase = "shrink"
)

type childConfig struct {
	Dir string
	// The child kills itself before the Nth write or sync in the phase, if there is one.
	// For a shrink it is the Nth step, and the child also kills itself once that is done.
	Phase phase
	Nth   int64
	// CompactOnly replaces the workload with one compaction to the head, and a kill.
	CompactOnly bool
}

// childMessage is a line of the child's output.
type childMessage struct {
	Changes      []change `json:",omitempty"`
	Floor        int64    `json:",omitempty"`
	Begun, Ended phase    `json:",omitempty"`
}

type child struct {
	childConfig
	counting atomic.Bool // the configured phase is under way
	seen     atomic.Int64
	syncs    int // of the bbolt file, which has two in each commit

	sending sync.Mutex
}

// runChild returns only if something has gone wrong.
func runChild(encoded string) error {
	c := &child{}
	if err := json.Unmarshal([]byte(encoded), &c.childConfig); err != nil {
		return err
	}
	h := newHarness(c.Dir)
	h.options.SegmentBytes, h.options.CheckpointBytes, h.intercept = 64<<10, 16<<10, c.intercept
	h.options.FileSystem = hookedFileSystem{h.options.FileSystem, c.beforeStep}

	c.send(childMessage{Begun: recovery})
	db, err := h.open()
	if err != nil {
		return err
	}
	c.send(childMessage{Ended: recovery})
	if !c.CompactOnly {
		return c.work(db)
	}
	c.send(childMessage{Begun: compaction})
	if err := db.Compact(context.Background(), db.Stats().Revision.String()); err != nil {
		return err
	}
	c.send(childMessage{Ended: compaction})
	return killSelf()
}

func (c *child) send(message childMessage) {
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.Phase != "" && (message.Begun == c.Phase || message.Ended == c.Phase) {
		c.counting.Store(message.Begun == c.Phase)
	}
	if err := json.NewEncoder(os.Stdout).Encode(message); err != nil {
		panic(err) // the parent has gone
	}
}

func (c *child) intercept(op operation) error {
	inBolt := op.file == boltName
	if inBolt && c.syncs%2 == 0 {
		c.send(childMessage{Begun: checkpoint})
	}
	// Of a shrink's writes, only the journal's new headers and cuts can be told from those of the workload.
	if c.Phase != shrinking || op.truncates || !inBolt && !op.isSync() && op.offset < 2*blockSize {
		if err := c.beforeStep(); err != nil {
			return err
		}
	}
	if inBolt && op.isSync() {
		c.syncs++
		if c.syncs%2 == 0 {
			c.send(childMessage{Ended: checkpoint})
		}
	}
	return nil
}

func (c *child) beforeStep() error {
	if c.counting.Load() && c.seen.Add(1) == c.Nth {
		return killSelf()
	}
	return nil
}

// shrink starts once the workload has.
func (c *child) shrink(ctx context.Context, db database, stepped <-chan struct{}) error {
	<-stepped
	c.send(childMessage{Begun: shrinking})
	if err := db.Shrink(hookedContext{ctx, c.beforeStep}); err != nil {
		return err
	}
	c.send(childMessage{Ended: shrinking})
	return killSelf()
}

func killSelf() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return errors.Join(errors.New("a kill did not end the process"), self.Kill())
}

func (c *child) work(db database) error {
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
			changes, err := db.step(ctx, fmt.Sprint("writer", i))
			c.send(childMessage{Changes: changes})
			stepped <- struct{}{}
			return err
		})
	}
	if c.Phase == shrinking {
		go repeat(func() error { return c.shrink(ctx, db, stepped) })
	}
	go repeat(func() error { return c.watch(ctx, db) })
	go repeat(func() error {
		for range stepsPerCompaction {
			<-stepped
		}
		c.send(childMessage{Begun: compaction})
		floor, err := db.compactBehind(ctx)
		c.send(childMessage{Ended: compaction, Floor: floor})
		return err
	})
	return <-failed
}

// watch returns nil when compaction has overtaken it.
func (c *child) watch(ctx context.Context, db database) error {
	w, err := db.maps.Watch(ctx, "", metav1.ListOptions{ResourceVersion: db.Stats().Revision.String()})
	if err != nil {
		return err
	}
	for event := range w.ResultChan() {
		if m, ok := event.Object.(*corev1.ConfigMap); ok {
			c.send(childMessage{Changes: []change{changeOf(m, event.Type == watch.Deleted)}})
		} else if err := apierrors.FromObject(event.Object); !apierrors.IsResourceExpired(err) {
			return err
		}
	}
	return nil
}
