package proof_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
)

// In the workload each writer has a namespace, and takes numbered steps. A step
// is one transaction: it moves the writer's cursor, creates an item, and
// usually deletes an older one. So the cursors tell all that a database must hold.
const cursorName = "cursor"

func itemName(step int) string {
	return fmt.Sprintf("item-%06d", step)
}

// deletedAt returns the step whose item a step deletes, or 0. One item in ten stays.
func deletedAt(step int) int {
	if old := step - 6; old > 0 && old%10 != 0 {
		return old
	}
	return 0
}

// generated returns an object as a step writes it. Some items are larger than a page.
func generated(writer, name string, step int) *corev1.ConfigMap {
	repeats := step * 37 % 100
	if step%13 == 0 && name != cursorName {
		repeats = 2500
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: writer, Name: name},
		Data:       map[string]string{"step": strconv.Itoa(step), "text": strings.Repeat(fmt.Sprintf("<%s %d>", writer, step), repeats)},
	}
}

func stepOf(m *corev1.ConfigMap) int {
	step, _ := strconv.Atoi(m.Data["step"]) // 0 is no step, and fails every check
	return step
}

// change is what happened at a revision.
type change struct {
	Rev          int64
	Writer, Name string
	Step         int
	Deleted      bool
}

func changeOf(m *corev1.ConfigMap, deleted bool) change {
	rev, _ := strconv.ParseInt(m.ResourceVersion, 10, 64) // as in stepOf
	return change{rev, m.Namespace, m.Name, stepOf(m), deleted}
}

// step takes the writer's next step, and returns what was acknowledged.
func (db database) step(ctx context.Context, writer string) (changes []change, err error) {
	var written [3]*corev1.ConfigMap
	err = db.Transact(ctx, func(tx *store.Tx) error {
		maps := db.maps.In(tx)
		step, move := 1, maps.Create
		cursor, err := maps.Get(writer, cursorName)
		if err == nil {
			step, move = stepOf(cursor)+1, maps.Update
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		written[0], err = move(generated(writer, cursorName, step))
		if err != nil {
			return err
		}
		written[1], err = maps.Create(generated(writer, itemName(step), step))
		if err != nil || deletedAt(step) == 0 {
			return err
		}
		written[2], err = maps.Delete(writer, itemName(deletedAt(step)), nil)
		return err
	})
	for i, m := range written {
		if err == nil && m != nil {
			changes = append(changes, changeOf(m, i == 2))
		}
	}
	return changes, err
}

// compactBehind compacts all but the last few steps, and returns the floor.
func (db database) compactBehind(ctx context.Context) (int64, error) {
	floor := max(db.head()-10, 1)
	return floor, db.Compact(ctx, strconv.FormatInt(floor, 10))
}

// runSteps takes steps as a lone writer, with a compaction now and then.
func (db database) runSteps(ctx context.Context, steps int, want *expected) error {
	for range steps {
		changes, err := db.step(ctx, "lone")
		if err == nil {
			err = want.add(changes...)
		}
		if err != nil {
			return err
		}
		if changes[0].Step%12 != 0 {
			continue
		}
		floor, err := db.compactBehind(ctx)
		if err != nil {
			return err
		}
		want.floor = floor
	}
	return nil
}
