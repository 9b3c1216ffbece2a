package apistorage

import (
	"context"
	"fmt"
	"math"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/base/notify"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/objects"
)

var versioner = storage.APIObjectVersioner{}

// resourceStorage implements storage.Interface.
type resourceStorage struct {
	store  *objects.Store
	handle *objects.Handle

	resource          schema.GroupResource
	codec             runtime.Codec
	root              string                                               // what goes before each key, such as "/registry"
	resourcePrefix    string                                               // what each key begins with, such as "/pods/"
	parseKey          func(key string) (name, namespace string, err error) // may be nil
	attributes        storage.AttrFunc
	indexNames        []string // in the order of handle.Indexes
	shareListItems    bool
	reportsCorruption bool // errors tell which objects could be deleted as corrupt

	progress notify.Broadcast // notified by RequestWatchProgress
}

func (s *resourceStorage) fullKey(key string, recursive bool) (string, error) {
	key, err := storage.PrepareKey(s.resourcePrefix, key, recursive)
	return s.root + key, err
}

func (s *resourceStorage) Get(ctx context.Context, key string, opts storage.GetOptions, out runtime.Object) error {
	defer s.store.TimeGet().Stop()
	fullKey, err := s.fullKey(key, false)
	if err != nil {
		return err
	}
	minRevision, err := parseRevision(opts.ResourceVersion)
	if err != nil {
		return invalidVersionOfGet(err)
	}
	r, head, err := s.store.Records().Get(ctx, fullKey, minRevision)
	switch {
	case err != nil:
		return err
	case r == nil && opts.IgnoreNotFound:
		return runtime.SetZeroValue(out)
	case r == nil:
		return lookup{key: fullKey, head: head}.notFound()
	}
	item, err := s.handle.Read(ctx, r)
	switch {
	case err == nil:
		return s.assign(out, item.Own())
	case s.reportsCorruption && isCorruption(err):
		return storage.NewCorruptObjError(key, err)
	}
	return storageError(err)
}

// parseRevision clamps a version that is too large to be a revision.
func parseRevision(resourceVersion string) (int64, error) {
	version, err := versioner.ParseResourceVersion(resourceVersion)
	return int64(min(version, math.MaxInt64)), err
}

func invalidVersion(cause error) error {
	return apierrors.NewBadRequest(fmt.Sprintf("invalid resource version: %v", cause))
}

// assign gives obj, which is private, to the caller's out.
func (s *resourceStorage) assign(out, obj runtime.Object) error {
	target, err := conversion.EnforcePtr(out)
	if err != nil {
		return fmt.Errorf("unable to convert output object to pointer: %w", err)
	}
	if reflect.TypeOf(out) == reflect.TypeOf(obj) {
		target.Set(reflect.ValueOf(obj).Elem())
		return nil
	}
	// Only the codec knows how to make another version of it.
	data, err := runtime.Encode(s.codec, obj)
	if err != nil {
		return err
	}
	if err := runtime.DecodeInto(s.codec, data, out); err != nil {
		return err
	}
	version, err := meta.NewAccessor().ResourceVersion(obj)
	if err != nil {
		return err
	}
	return meta.NewAccessor().SetResourceVersion(out, version)
}

func (s *resourceStorage) Versioner() storage.Versioner {
	return versioner
}

func (s *resourceStorage) Stats(ctx context.Context) (storage.Stats, error) {
	usage := s.handle.Resource.Usage()
	return storage.Stats{
		ObjectCount:                     usage.Objects,
		EstimatedAverageObjectSizeBytes: usage.ValueBytes / max(usage.Objects, 1),
	}, s.store.Tasks().CheckOpen(ctx)
}

// EnableResourceSizeEstimation has nothing to do: Stats always has the exact size.
func (s *resourceStorage) EnableResourceSizeEstimation(storage.KeysFunc) error {
	return nil
}

func (s *resourceStorage) ReadinessCheck() error {
	return readiness(context.Background(), s.store)
}

func (s *resourceStorage) GetCurrentResourceVersion(ctx context.Context) (uint64, error) {
	head, err := s.store.Records().Head(ctx)
	return uint64(head), err
}

// CompactRevision is 0 until the first compaction.
func (s *resourceStorage) CompactRevision() int64 {
	if floor := s.store.Records().State().Floor; floor > record.FirstRev {
		return floor
	}
	return 0
}
