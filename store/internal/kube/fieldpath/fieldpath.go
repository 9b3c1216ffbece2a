// Package fieldpath says what a name in a field selector means for unstructured
// objects of a kind.
//
// Nearly every name that kube-apiserver takes is the path of a field. So there is
// no list of them here: a path is looked up in the kind's Go type or CRD, and only
// the exceptions are listed.
package fieldpath

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Status is what the schema of a kind says of a field.
type Status int

const (
	// Undeclared is a field that the schema does not have.
	Undeclared Status = iota
	// Unknown is a field where there is no schema, or where it allows anything.
	Unknown
	// Composite is an object or a list. A selector can only ask whether it is absent.
	Composite
	// Scalar is a string, a number or a boolean.
	Scalar
)

// Field is what a name in a selector stands for.
type Field struct {
	Status Status

	paths  [][]string // the first that is set gives the value
	absent []string   // the values that an absent field equals
}

// Typed objects leave out their zero values, so an absent field equals the zero of its type.
var (
	absentString = []string{""}
	absentBool   = []string{"", "false"}
	absentNumber = []string{"", "0"}
	absentAny    = []string{"", "0", "false"}
)

func fieldAt(path []string, status Status, absent []string) Field {
	return Field{Status: status, paths: [][]string{path}, absent: absent}
}

func split(name string) []string {
	return strings.Split(name, ".")
}

// mapEntry is the field whose last segments, from path[depth] on, are one key of
// a map. Such a key may have dots, as that of a label does.
func mapEntry(path []string, depth int) []string {
	return append(path[:depth:depth], strings.Join(path[depth:], "."))
}

// better returns whichever of two versions of a kind knows more of a field.
func better(a, b Field) Field {
	if b.Status > a.Status {
		return b
	}
	return a
}

// Equals reports whether the field has the value in obj.
func (f Field) Equals(obj map[string]any, value string) bool {
	if found := f.valueIn(obj); found != nil {
		return fmt.Sprint(found) == value
	}
	return f.AbsentEquals(value)
}

// AbsentEquals reports whether the field equals the value when it is absent.
func (f Field) AbsentEquals(value string) bool {
	return slices.Contains(f.absent, value)
}

// StatusIn is what an object shows the field to be: Scalar, Composite, or Unknown if it lacks it.
func (f Field) StatusIn(obj map[string]any) Status {
	switch f.valueIn(obj).(type) {
	case nil:
		return Unknown
	case map[string]any, []any:
		return Composite
	}
	return Scalar
}

func (f Field) valueIn(obj map[string]any) (value any) {
	for _, path := range f.paths {
		value, _, _ = unstructured.NestedFieldNoCopy(obj, path...) // a path through a scalar is absent
		if value != nil && value != "" {
			break
		}
	}
	return value
}
