package store_test

import (
	"bytes"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
)

// thriftyCodec stores "<name>=<data>". Its objects point into its input, and it notes concurrent calls.
type thriftyCodec struct {
	calls      atomic.Int64
	overlapped atomic.Bool
}

func (*thriftyCodec) Encode(s *corev1.Secret) ([]byte, error) {
	return fmt.Appendf(nil, "%s=%s", s.Name, s.Data["data"]), nil
}

func (c *thriftyCodec) Decode(stored []byte) (*corev1.Secret, error) {
	defer c.calls.Add(-1)
	if c.calls.Add(1) > 1 {
		c.overlapped.Store(true)
	}
	runtime.Gosched()
	name, data, _ := bytes.Cut(stored, []byte("="))
	return secretOf(string(name), data), nil
}

func secretOf(name string, data []byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Data: map[string][]byte{"data": data}}
}

func TestAUsersCodecNeedNotCopyItsInputNorExpectConcurrentCalls(t *testing.T) {
	thrifty, data := &thriftyCodec{}, bytes.Repeat([]byte("x"), 10_000)
	db := inMemory(t, store.WithDecodedLimit(50_000)).db
	secrets := newCollection(t, db, store.Resource[*corev1.Secret]{APIVersion: "v1", Name: "secrets", Codec: thrifty})
	for _, name := range numbered(100) {
		created, err := secrets.Create(t.Context(), secretOf(name, data))
		require.NoError(t, err)
		clear(created.Data["data"])
	}
	for range 2 {
		list, err := secrets.List(t.Context(), "ns", options{})
		require.NoError(t, err)
		require.Len(t, list.Items, 100)
		for _, secret := range list.Items {
			require.True(t, bytes.Equal(data, secret.Data["data"]), "%s was altered by an earlier caller", secret.Name)
			clear(secret.Data["data"])
		}
	}
	assert.False(t, thrifty.overlapped.Load())
}
