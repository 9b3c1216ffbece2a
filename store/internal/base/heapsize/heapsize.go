// Package heapsize measures the memory that a decoded object takes.
package heapsize

import (
	"math/bits"
	"reflect"
	"sync"
)

// maxDepth is beyond any decoder's limit on nesting, so only a cycle gets there.
const maxDepth = 40_000

// Of returns about how many bytes of heap v keeps alive. What v refers to twice counts twice.
//
// It follows no unexported pointer, such as the zone of a time, since those lead to
// what all objects share. It stops at a cycle.
func Of(v any) int64 {
	var m meter
	m.addAny(v)
	return m.bytes
}

type meter struct {
	bytes  int64
	depth  int
	cyclic bool
}

// addAny spares unstructured objects the cost of reflection.
func (m *meter) addAny(v any) {
	const stringHeader, sliceHeader, interfaceSize = 16, 24, 16
	if !m.enter() {
		return
	}
	switch v := v.(type) {
	case nil, bool:
	case int64, float64:
		m.bytes += 8
	case string:
		m.bytes += stringHeader + allocated(len(v))
	case []any:
		m.bytes += sliceHeader + allocated(cap(v)*interfaceSize)
		for _, item := range v {
			m.addAny(item)
		}
	case map[string]any:
		m.bytes += mapBytes(len(v), stringHeader+interfaceSize)
		for key, item := range v {
			m.bytes += allocated(len(key))
			m.addAny(item)
		}
	default:
		value := reflect.ValueOf(v)
		if value.Kind() != reflect.Pointer {
			m.bytes += allocated(int(value.Type().Size()))
		}
		m.add(value, layoutOf(value.Type()))
	}
	m.depth--
}

func (m *meter) enter() bool {
	m.depth++
	m.cyclic = m.cyclic || m.depth > maxDepth
	return !m.cyclic
}

// add counts what v refers to, and not v itself.
func (m *meter) add(v reflect.Value, l *layout) {
	switch l.kind {
	case reflect.String:
		m.bytes += allocated(v.Len())
	case reflect.Struct:
		for _, f := range l.fields {
			m.add(v.Field(f.index), f.layout)
		}
	case reflect.Array:
		m.addItems(v, l.elem)
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		if !v.IsNil() && m.enter() {
			m.addTarget(v, l)
			m.depth--
		}
	}
}

func (m *meter) addTarget(v reflect.Value, l *layout) {
	switch {
	case l.kind == reflect.Slice:
		m.bytes += allocated(v.Cap() * l.elem.size)
		m.addItems(v, l.elem)
	case l.kind == reflect.Map:
		m.addMap(v, l)
	case !v.CanInterface(): // unexported
	case l.kind == reflect.Pointer:
		m.bytes += allocated(l.elem.size)
		m.add(v.Elem(), l.elem)
	default:
		m.addAny(v.Interface())
	}
}

func (m *meter) addItems(v reflect.Value, item *layout) {
	for i := 0; i < v.Len() && item.refers(); i++ {
		m.add(v.Index(i), item)
	}
}

func (m *meter) addMap(v reflect.Value, l *layout) {
	if v.CanInterface() {
		switch typed := v.Interface().(type) {
		case map[string]any:
			m.addAny(typed)
			return
		case map[string]string:
			m.bytes += mapBytes(len(typed), l.key.size+l.elem.size)
			for key, value := range typed {
				m.bytes += allocated(len(key)) + allocated(len(value))
			}
			return
		}
	}
	m.bytes += mapBytes(v.Len(), l.key.size+l.elem.size)
	for entries := v.MapRange(); entries.Next(); {
		m.add(entries.Key(), l.key)
		m.add(entries.Value(), l.elem)
	}
}

// allocated rounds up as the allocator's size classes do, which are an eighth of a power of two apart.
func allocated(bytes int) int64 {
	step := 8
	if bytes > 32 {
		step = max(16, 1<<(bits.Len(uint(bytes))-4))
	}
	return int64((bytes + step - 1) / step * step)
}

// mapBytes follows Go's maps: slots come in groups of 8 with a control byte
// each, and their number doubles once they are 7/8 full.
func mapBytes(entries, slotBytes int) int64 {
	const header, groupSlots = 48, 8
	slots := groupSlots
	switch {
	case entries == 0:
		return header
	case entries > groupSlots:
		slots = 1 << bits.Len(uint(entries*8/7))
	}
	return header + allocated(slots*(slotBytes+1))
}

// layout is what measuring needs of a type. It saves asking package reflect for each value.
type layout struct {
	kind      reflect.Kind
	size      int
	key, elem *layout
	fields    []field // only those that refer to other memory
}

type field struct {
	index  int
	layout *layout
}

// refers is false for a number or a boolean.
func (l *layout) refers() bool {
	return l.kind > reflect.Complex128
}

var layouts sync.Map // of reflect.Type to *layout

func layoutOf(t reflect.Type) *layout {
	known, found := layouts.Load(t)
	if !found {
		known, _ = layouts.LoadOrStore(t, newLayout(t, map[reflect.Type]*layout{}))
	}
	return known.(*layout)
}

// newLayout takes the layouts begun so far, as a type may contain itself.
func newLayout(t reflect.Type, begun map[reflect.Type]*layout) *layout {
	if l := begun[t]; l != nil {
		return l
	}
	l := &layout{kind: t.Kind(), size: int(t.Size())}
	begun[t] = l
	switch l.kind {
	case reflect.Map:
		l.key, l.elem = newLayout(t.Key(), begun), newLayout(t.Elem(), begun)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		l.elem = newLayout(t.Elem(), begun)
	case reflect.Struct:
		for i := range t.NumField() {
			if inner := newLayout(t.Field(i).Type, begun); inner.refers() {
				l.fields = append(l.fields, field{i, inner})
			}
		}
	}
	return l
}
