package etcdserver

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/logbook/logbook/store/internal/mvcc"
)

func FuzzARangeHasTheKeysBetweenItsBounds(f *testing.F) {
	long := strings.Repeat("a", mvcc.MaxKeyBytes)
	words := []string{"", "\x00", "a", "a\x00", "a/", "a/b", "a0", "a\xff", "b", "\xff", long, long + "aa", long + "ab"}
	for _, key := range words {
		for _, end := range words {
			f.Add(key, end, "a/a")
		}
	}
	f.Fuzz(func(t *testing.T, key, end, other string) {
		keys := rangeOf([]byte(key), []byte(end))
		for _, stored := range append(slices.Clip(words), key, end, other) {
			want := stored == key && end == "" || stored >= key && (end == "\x00" || stored < end)
			if stored != "" && len(stored) <= mvcc.MaxKeyBytes {
				assert.Equal(t, want, stored >= keys.start && keys.scope.Contains(stored), "%.8q", stored)
			}
		}
	})
}

func TestAPageOfAPrefixStaysWithinThatPrefix(t *testing.T) {
	assert.Equal(t, keyRange{mvcc.Scope{Key: "/pods/"}, "/pods/a/b\x00"}, rangeOf([]byte("/pods/a/b\x00"), []byte("/pods0")))
}
