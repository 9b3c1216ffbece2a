package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/logbook/logbook/store"
)

const (
	// sampleSize is how many of a source's objects are compared before a watch resumes.
	sampleSize = 10
	// reachedTimeout cuts short client-go's ten retries of "Too large resource version".
	reachedTimeout = 10 * time.Second
)

var errRebuilt = errors.New("the source seems to have been rebuilt or restored")

// verify checks that the position belongs to the source's present history. A
// watch would not tell: kube-apiserver accepts one from a version that it has not
// reached, and sends what comes after it.
func (f *follower[T]) verify(ctx context.Context) error {
	opts := f.source.options()
	opts.Limit = sampleSize
	sample, err := f.client.list(ctx, opts)
	if err != nil {
		return err
	}
	switch order, ordered := compareVersions(sample.version, f.at.reached); {
	case !ordered:
		return f.askIfReached(ctx)
	case order < 0:
		return f.discardPosition(ctx, fmt.Errorf("%w: it is at version %s, and was at %s", errRebuilt, sample.version, f.at.reached))
	case f.at.incomplete: // a copy may differ because it was skipped
		return nil
	}
	err = f.compareSample(ctx, sample)
	if errors.Is(err, errRebuilt) {
		return f.discardPosition(ctx, err)
	}
	return err
}

// compareVersions orders two versions if they are equal, or are numbers as Kubernetes' are.
func compareVersions(a, b string) (order int, ordered bool) {
	if a == b {
		return 0, true
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return order, err == nil
}

// askIfReached leaves the comparison of opaque versions to the source.
func (f *follower[T]) askIfReached(ctx context.Context) error {
	request, cancel := context.WithTimeout(ctx, reachedTimeout)
	defer cancel()
	opts := f.source.options()
	opts.ResourceVersion, opts.ResourceVersionMatch, opts.Limit = f.at.reached, metav1.ResourceVersionMatchNotOlderThan, 1
	switch _, err := f.client.list(request, opts); {
	case err == nil:
		return nil
	case apierrors.IsBadRequest(err) || apierrors.IsInvalid(err): // the source does not know the question
		return nil
	case isUnavailable(err):
		return err
	default: // servers differ in how they say no
		return f.discardPosition(ctx, fmt.Errorf("%w: it did not confirm version %q: %w", errRebuilt, f.at.reached, err))
	}
}

// compareSample fails with errRebuilt if an object that has not changed since the position differs from its copy.
func (f *follower[T]) compareSample(ctx context.Context, sample page) error {
	var unchanged []change
	for _, item := range sample.items[:min(len(sample.items), sampleSize)] {
		c, err := f.mirror.putOf(item)
		if err != nil {
			return err
		}
		order, ordered := compareVersions(c.object.GetResourceVersion(), f.at.resume)
		if ordered && order <= 0 || sample.version == f.at.resume {
			unchanged = append(unchanged, c)
		}
	}
	if len(unchanged) == 0 {
		return nil
	}
	return f.mirror.move(ctx, f.source.Name, f.at, f.at, func(_ *store.Tx, w writer[T]) error {
		for _, c := range unchanged {
			version := c.object.GetResourceVersion()
			switch same, err := w.has(c.ref, version); {
			case err != nil:
				return err
			case !same:
				return fmt.Errorf("%w: it has %q at version %q, and the mirror does not", errRebuilt, c.ref.NamespacedName, version)
			}
		}
		return nil
	})
}

// discardPosition makes sure of a list also after a restart, by when the source may have passed the position.
func (f *follower[T]) discardPosition(ctx context.Context, cause error) error {
	err := f.commit(ctx, []change{{action: advance}})
	if errors.Is(err, errOvertaken) {
		return err
	}
	return errors.Join(failure{cause, listNow}, err)
}

func (w copyWriter[T]) has(r ref, version string) (bool, error) {
	return w.isCopy(localName(w.source, r.Name), r, version)
}

func (w archiveWriter[T]) has(r ref, version string) (bool, error) {
	return w.isCopy(w.nameOf(r), r, version)
}

func (w copyWriter[T]) isCopy(name string, r ref, version string) (bool, error) {
	obj, found, err := w.find(r.Namespace, name)
	o := OriginOf(obj)
	return found && o.ResourceVersion == version && o.Deleted.IsZero() && (r.uid == "" || r.uid == obj.GetUID()), err
}

func (w eventWriter) has(r ref, version string) (bool, error) {
	key := w.receipts + r.String()
	last, err := parseReceipt(key, w.tx.Meta(key))
	return last.uid == r.uid && last.version == version, err
}
