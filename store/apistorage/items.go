package apistorage

import (
	"fmt"
	"maps"
	"reflect"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/parallel"
	"github.com/logbook/logbook/store/internal/objects"
)

func (s *resourceStorage) setItems(list runtime.Object, page objects.Page) error {
	pointer, err := meta.GetItemsPtr(list)
	if err != nil {
		return err
	}
	field, err := conversion.EnforcePtr(pointer)
	if err != nil {
		return err
	}
	slots := reflect.MakeSlice(field.Type(), len(page.Items), len(page.Items))
	setter := s.newItemSetter(slots.Type().Elem())

	var failure atomic.Pointer[error]
	setRange := func(start, end int) bool {
		for i := start; i < end; i++ {
			if err := setter.set(slots.Index(i), page.Items[i]); err != nil {
				failure.CompareAndSwap(nil, new(err))
				return false
			}
		}
		return true
	}
	if setter.shares {
		const itemsPerRange = 1024
		parallel.Ranges(len(page.Items), itemsPerRange, setRange)
	} else {
		page.CopyInParallel(setRange)
	}
	if err := failure.Load(); err != nil {
		return *err
	}
	field.Set(slots)
	return nil
}

// itemSetter puts objects in the slots of a list, with as little copying as their type allows.
type itemSetter struct {
	storage      *resourceStorage
	pointer      reflect.Type // to a slot
	shares       bool
	unstructured bool
	deepCopyInto reflect.Value // invalid if the type has no such method
}

func (s *resourceStorage) newItemSetter(slot reflect.Type) itemSetter {
	pointer := reflect.PointerTo(slot)
	setter := itemSetter{storage: s, pointer: pointer, shares: s.shareListItems, unstructured: pointer.Implements(reflect.TypeFor[runtime.Unstructured]())}
	if setter.shares {
		return setter
	}
	method, found := pointer.MethodByName("DeepCopyInto")
	if found && method.Type.NumIn() == 2 && method.Type.In(1) == pointer { // and is not that of an embedded type
		setter.deepCopyInto = method.Func
	}
	return setter
}

func (s itemSetter) set(slot reflect.Value, item objects.Item) error {
	source := reflect.ValueOf(item.Object)
	switch {
	case source.Type() != s.pointer:
	case s.shares || item.Private:
		slot.Set(source.Elem())
		if s.unstructured && !item.Private { // it is all map, so whoever set its kind would alter the original
			u := slot.Addr().Interface().(runtime.Unstructured)
			u.SetUnstructuredContent(maps.Clone(u.UnstructuredContent()))
		}
		return nil
	case s.deepCopyInto.IsValid():
		s.deepCopyInto.Call([]reflect.Value{source, slot.Addr()})
		return nil
	}
	if slot.Kind() == reflect.Pointer {
		slot.Set(reflect.New(slot.Type().Elem()))
		slot = slot.Elem()
	}
	out, ok := reflect.TypeAssert[runtime.Object](slot.Addr())
	if !ok {
		return fmt.Errorf("a list of %v cannot hold a %T", slot.Type(), item.Object)
	}
	return s.storage.assign(out, item.Own())
}
