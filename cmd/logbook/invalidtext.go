package main

import (
	"bytes"
	"reflect"
	"unicode/utf8"
)

// mayHaveReplacedBytes looks in JSON for U+FFFD, which the encoder puts in place of a bad byte, escaped or not.
func mayHaveReplacedBytes(text []byte) bool {
	return bytes.Contains(text, []byte(`\ufffd`)) || bytes.Contains(text, []byte("\ufffd"))
}

// hasInvalidText reports whether any string in v is not UTF-8.
func hasInvalidText(v reflect.Value) (found bool) {
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return hasInvalidText(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			found = found || (field.IsExported() || field.Anonymous) && hasInvalidText(value)
		}
	case reflect.Map, reflect.Slice:
		for key, element := range v.Seq2() {
			found = found || hasInvalidText(key) || hasInvalidText(element)
		}
	}
	return found
}
