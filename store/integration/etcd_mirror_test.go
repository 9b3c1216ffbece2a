package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func TestTwoReplicasArchiveOneSourceWithExactCounts(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	const names = 60
	source, cluster := fake.New(t).Config(), startEtcd(t, 1)
	client := kubernetes.NewForConfigOrDie(source).CoreV1().Events("default")
	message := strings.Repeat("x", 60_000) // so that one page is more than twice what etcd takes
	reportAll := func(count int32) {
		for i := range names {
			must(client.Update(t.Context(), &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("e", i)}, Message: message, Count: count}, metav1.UpdateOptions{}))
		}
	}
	reportAll(1)

	var mirrors [2]*mirror.Mirror[*corev1.Event]
	var events [2]*series.Events
	config := cluster.config(t)
	for i := range mirrors {
		config.Client = cluster.client(t)
		db := must(etcd.Open(t.Context(), config))
		storetest.Cleanup(t, db)
		var err error
		mirrors[i], events[i], err = mirror.NewEventArchive(db, series.Config{FoldInterval: 200 * time.Millisecond})
		require.NoError(t, err)
	}
	awaitOneSeriesOf := func(count int32) {
		t.Helper()
		for _, replica := range events {
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				require.EqualValues(c, 1, replica.Stats().Events)
				assert.Equal(c, count, series.Count(must(replica.Timeline(t.Context(), series.Query{}))[0]))
			}, patience, 50*time.Millisecond)
		}
	}
	for _, m := range mirrors {
		require.NoError(t, m.Follow(mirror.Source{Name: "east", Config: source}))
	}
	awaitOneSeriesOf(names)

	for i, m := range mirrors {
		reportAll(int32(2*i + 2))
		m.Unfollow("east")
		reportAll(int32(2*i + 3))
		awaitOneSeriesOf(names * int32(2*i+3))
		require.NoError(t, m.Follow(mirror.Source{Name: "east", Config: source}))
	}
}
