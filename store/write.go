package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/internal/objects"
)

// Create stores a new object and returns it as stored. It fills in the UID and
// the creation time if they are empty, and the name if there is a generateName.
// The object must have no resourceVersion.
func (c *Collection[T]) Create(ctx context.Context, obj T) (T, error) {
	return c.write(ctx, func(read reader) (objects.Write, error) { return c.planCreate(read, obj) })
}

// Update replaces an object and returns it as stored. It is a 409 if obj has a
// resourceVersion or a UID that is not the current one; with neither, it
// replaces whatever is there.
//
// If nothing differs, nothing happens: there is no new version, no watch event,
// and the TTL runs on.
func (c *Collection[T]) Update(ctx context.Context, obj T) (T, error) {
	return c.write(ctx, func(read reader) (objects.Write, error) { return c.planUpdate(read, obj) })
}

// Modify reads an object, lets change alter it, and stores it as Update does.
// If someone else writes first it starts again, so change may run many times.
// An error from change is returned as it is.
func (c *Collection[T]) Modify(ctx context.Context, namespace, name string, change func(T) error) (T, error) {
	return c.write(ctx, func(read reader) (objects.Write, error) { return c.planModify(read, namespace, name, change) })
}

// Delete removes an object at once, whatever finalizers it has, and returns its
// last content with the version of the deletion. Preconditions may be nil; an
// unmet one is a 409.
func (c *Collection[T]) Delete(ctx context.Context, namespace, name string, preconditions *metav1.Preconditions) (T, error) {
	return c.write(ctx, func(read reader) (objects.Write, error) { return c.planDelete(read, namespace, name, preconditions) })
}

// DeleteCollection deletes the objects that opts selects, and returns how many it did, with an
// error too. It takes selectors and a Limit, and no version or token. As with
// kube-apiserver, it works on one namespace, and never on all.
//
// It works in small transactions, so it is not atomic, and may miss an object that appears
// meanwhile. It never deletes one that has just ceased to match. With no selector, or one
// of only the name, it also deletes the objects that cannot be read.
func (c *Collection[T]) DeleteCollection(ctx context.Context, namespace string, opts metav1.ListOptions) (deleted int, err error) {
	selection, err := c.selectionOfLatest(namespace, opts)
	if err := cmp.Or(err, c.store.Tasks().CheckWritable(ctx)); err != nil {
		return 0, err
	}
	if namespace == "" && !c.resource.ClusterScoped {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("%s are namespaced, and DeleteCollection needs the namespace", c.resource.Name))
	}
	if selection.Scope.Single && opts.LabelSelector == "" && !strings.Contains(opts.FieldSelector, ",") { // the key says it all
		selection.Match, selection.Term = nil, nil
	}
	return c.handle.DeleteAll(ctx, selection, opts.Limit)
}

// write runs one of the plans of plan.go, which reads the current object and encodes
// the new one, and commits the result. After a conflict it runs the plan again.
func (c *Collection[T]) write(ctx context.Context, plan func(reader) (objects.Write, error)) (none T, err error) {
	if len(c.resource.UniqueFields) > 0 {
		return c.writeInTransaction(ctx, plan)
	}
	w, err := c.store.WriteWithRetry(ctx, func(read *objects.PlanReader) (objects.Write, error) { return plan(read) })
	if err != nil {
		return none, err
	}
	return w.Object.(T), nil
}

// writeInTransaction is write for a collection with unique fields, where it depends on other objects too.
func (c *Collection[T]) writeInTransaction(ctx context.Context, plan func(reader) (objects.Write, error)) (none T, err error) {
	if err := c.store.Tasks().CheckWritable(ctx); err != nil {
		return none, err
	}
	var written T
	err = c.store.Transact(ctx, func(tx *objects.Tx) (err error) {
		written, err = TxCollection[T]{c, tx}.write(plan)
		return err
	})
	if err != nil {
		return none, err
	}
	return written, nil
}
