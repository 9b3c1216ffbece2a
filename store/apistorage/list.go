package apistorage

import (
	"context"
	"fmt"
	"reflect"
	goruntime "runtime"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/object"
)

func (s *resourceStorage) GetList(ctx context.Context, key string, opts storage.ListOptions, list runtime.Object) error {
	prefix, err := s.fullKey(key, opts.Recursive)
	if err != nil {
		return err
	}
	query, err := s.query(prefix, opts)
	if err != nil {
		return err
	}
	corrupt := corruptObjects{resource: s.resource}
	if s.namesCorrupt {
		query.Skip = corrupt.add
	}

	page, listErr := s.handle.List(ctx, query)
	if err := s.setItems(list, page.Items); err != nil {
		return err
	}
	switch {
	case apierrors.IsResourceExpired(listErr):
		return expiredList(prefix, query.Start)
	case len(corrupt.causes) > 0:
		return corrupt.status(listErr)
	case listErr != nil:
		return listError(listErr)
	}

	var token string
	if page.Next != "" {
		if token, err = storage.EncodeContinue(page.Next, prefix, page.Rev); err != nil {
			return err
		}
	}
	opts.Predicate.SetShardInfoOnList(list)
	return versioner.UpdateList(list, uint64(page.Rev), token, page.Remaining)
}

func (s *resourceStorage) query(prefix string, opts storage.ListOptions) (object.Query, error) {
	exactly, start, err := storage.ValidateListOptions(prefix, versioner, opts)
	if err != nil {
		return object.Query{}, err
	}
	query := object.Query{Selection: s.selection(prefix, opts), Start: start, Limit: opts.Predicate.Limit}
	if exactly > 0 {
		query.Rev, query.Exact = exactly, true
	} else if query.Rev, err = parseRevision(opts.ResourceVersion); err != nil {
		return query, badVersion(err)
	}
	return query, nil
}

func (s *resourceStorage) setItems(list runtime.Object, shared []runtime.Object) error {
	pointer, err := meta.GetItemsPtr(list)
	if err != nil {
		return err
	}
	field, err := conversion.EnforcePtr(pointer)
	if err != nil {
		return err
	}
	items := reflect.MakeSlice(field.Type(), len(shared), len(shared))
	set := s.itemSetter(field.Type().Elem())
	for i, obj := range shared {
		if err := set(items.Index(i), obj); err != nil {
			return err
		}
		if i%1024 == 1023 {
			goruntime.Gosched() // as the scan does, for the sake of writers
		}
	}
	field.Set(items)
	return nil
}

// itemSetter returns the quickest way to fill the items of a list.
func (s *resourceStorage) itemSetter(itemType reflect.Type) func(item reflect.Value, shared runtime.Object) error {
	pointer := reflect.PointerTo(itemType)
	copyInto, found := pointer.MethodByName("DeepCopyInto")
	// An unstructured item is all map, so whoever set its kind would alter it.
	shares := s.shareListItems && !pointer.Implements(reflect.TypeFor[runtime.Unstructured]())
	copies := found && copyInto.Type.NumIn() == 2 && copyInto.Type.In(1) == pointer // and is not that of an embedded type
	var args [2]reflect.Value
	return func(item reflect.Value, shared runtime.Object) error {
		switch source := reflect.ValueOf(shared); {
		case source.Type() == pointer && shares:
			item.Set(source.Elem())
		case source.Type() == pointer && copies:
			args = [2]reflect.Value{source, item.Addr()}
			copyInto.Func.Call(args[:])
		default:
			return s.setItem(item, shared)
		}
		return nil
	}
}

func (s *resourceStorage) setItem(item reflect.Value, shared runtime.Object) error {
	if item.Kind() == reflect.Pointer {
		item.Set(reflect.New(item.Type().Elem()))
		item = item.Elem()
	}
	out, ok := reflect.TypeAssert[runtime.Object](item.Addr())
	if !ok {
		return fmt.Errorf("a list of %v cannot hold a %T", item.Type(), shared)
	}
	return s.assign(out, shared.DeepCopyObject())
}
