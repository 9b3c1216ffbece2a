package prefault_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/logbook/logbook/store/internal/base/prefault"
)

func TestASliceOfAnySizeIsZero(t *testing.T) {
	for _, length := range []int{0, 1, 100, 257, 200_000} {
		assert.Equal(t, make([]string, length), prefault.MakeSlice(reflect.TypeFor[[]string](), length).Interface())
		assert.Equal(t, make([]struct{}, length), prefault.MakeSlice(reflect.TypeFor[[]struct{}](), length).Interface())
	}
}
