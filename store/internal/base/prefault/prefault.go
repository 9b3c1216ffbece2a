// Package prefault makes long slices whose pages are already in memory.
//
// A long slice often gets pages that are new to the process, and the first write to each is a
// page fault. In a virtual machine those cost more than the writes do.
package prefault

import (
	"os"
	"reflect"
	"slices"
	"unsafe"
)

// MakeSlice is [reflect.MakeSlice] for a slice that is about to be written from end to end.
func MakeSlice(sliceType reflect.Type, length int) reflect.Value {
	const bytesPerCall = 1 << 20 // the heap cannot grow during a call
	slice := reflect.MakeSlice(sliceType, length, length)
	memory := unsafe.Slice((*byte)(slice.UnsafePointer()), length*int(sliceType.Elem().Size()))
	beforeFirstPage := int(-slice.Pointer() % uintptr(os.Getpagesize()))
	for pages := range slices.Chunk(memory[min(beforeFirstPage, len(memory)):], bytesPerCall) {
		populate(pages)
	}
	return slice
}
