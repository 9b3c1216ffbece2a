package application

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
)

// checkRewrite has some clients rewrite the bookings as a second version, while the others change them.
func checkRewrite(t *testing.T, dbs []*store.DB) {
	const objects = 10 * clients
	old := openOnEach(t, dbs, bookings())[0]
	require.NoError(t, old.Transact(t.Context(), func(tx *store.Tx) (err error) {
		for i := 0; i < objects && err == nil; i++ {
			_, err = old.objects.In(tx).Create(newBooking(fmt.Sprint(i), 1, 0))
		}
		return err
	}))

	resource := bookings()
	resource.APIVersion = "v2"
	converting := resource
	converting.Conversions = []store.Conversion[*corev1.ConfigMap]{store.ConvertFrom("v1", func(b *corev1.ConfigMap) (*corev1.ConfigMap, error) {
		b.Data["room"] = "A" + b.Data["room"]
		return b, nil
	})}
	runClients(openOnEach(t, dbs, converting), func(client int, r replica[*corev1.ConfigMap]) {
		for i := client; i < objects; i += clients {
			var err error
			if client < 2 {
				_, err = r.objects.Rewrite(t.Context())
			} else {
				_, err = r.objects.Modify(t.Context(), "", fmt.Sprint(i), func(b *corev1.ConfigMap) error { b.Data["day"] = "1"; return nil })
			}
			assert.NoError(t, err)
		}
	})

	for _, r := range openOnEach(t, dbs, resource) {
		for selector, want := range map[string]int{"room=A1": objects, "day=1": objects - 2*objects/clients} {
			list, err := r.objects.List(t.Context(), "", metav1.ListOptions{FieldSelector: selector})
			require.NoError(t, err)
			assert.Len(t, list.Items, want, selector)
		}
	}
}
