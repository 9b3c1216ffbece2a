package apistorage

import (
	"fmt"
	"reflect"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
)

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
	if s.canShare(items.Type().Elem(), shared) {
		share(items, shared)
	} else if err := s.copyAll(items, shared); err != nil {
		return err
	}
	field.Set(items)
	return nil
}

// itemsPerYield is how many items are set between chances for writers to run.
const itemsPerYield = 1024

func (s *resourceStorage) canShare(itemType reflect.Type, shared []runtime.Object) bool {
	pointer := reflect.PointerTo(itemType)
	// An unstructured item is all map, so whoever set its kind would alter it.
	return s.shareListItems && !pointer.Implements(reflect.TypeFor[runtime.Unstructured]()) &&
		!slices.ContainsFunc(shared, func(obj runtime.Object) bool { return reflect.TypeOf(obj) != pointer })
}

// share spreads a long list over several cores, as it mostly waits for memory.
func share(items reflect.Value, shared []runtime.Object) {
	const maxHelpers, itemsPerHelper = 3, 8 * itemsPerYield
	var taken atomic.Int64
	work := func() {
		for {
			end := int(taken.Add(itemsPerYield))
			for i := end - itemsPerYield; i < min(end, len(shared)); i++ {
				items.Index(i).Set(reflect.ValueOf(shared[i]).Elem())
			}
			if end >= len(shared) {
				return
			}
			goruntime.Gosched()
		}
	}
	var helpers sync.WaitGroup
	for range min(len(shared)/itemsPerHelper, maxHelpers) {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

func (s *resourceStorage) copyAll(items reflect.Value, shared []runtime.Object) error {
	pointer := reflect.PointerTo(items.Type().Elem())
	copyInto, found := pointer.MethodByName("DeepCopyInto")
	copies := found && copyInto.Type.NumIn() == 2 && copyInto.Type.In(1) == pointer // and is not that of an embedded type
	var args [2]reflect.Value
	for i, obj := range shared {
		if source := reflect.ValueOf(obj); copies && source.Type() == pointer {
			args = [2]reflect.Value{source, items.Index(i).Addr()}
			copyInto.Func.Call(args[:])
		} else if err := s.setItem(items.Index(i), obj); err != nil {
			return err
		}
		if i%itemsPerYield == itemsPerYield-1 {
			goruntime.Gosched()
		}
	}
	return nil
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
