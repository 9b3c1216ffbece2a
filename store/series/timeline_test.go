package series_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/series"
)

func TestTheTimelineOrdersByLastOccurrenceWhicheverFieldHasIt(t *testing.T) {
	f := inMemory(t, series.Config{})
	bare := func(namespace, name, subject string) *corev1.Event {
		return &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(second(20))},
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: namespace, Name: subject},
		}
	}
	lastOnly := bare("ns", "b-last-only", "web")
	lastOnly.LastTimestamp = metav1.NewTime(second(30))
	f.create(lastOnly, bare("ns", "c-no-time", "web"), bare("ns", "d-tie", "a,b=c"), bare("dev", "z-tie", "web"))
	f.createV1(v1Event("a-series", 0, 41), v1Event("e-time-only", 10, 1))
	assert.Equal(t, []string{"z-tie", "a-series", "b-last-only", "c-no-time", "d-tie", "e-time-only"}, names(f.all()), "a list is in key order")

	for name, c := range map[string]struct {
		query series.Query
		want  []string
	}{
		"all":         {series.Query{}, []string{"e-time-only", "z-tie", "c-no-time", "d-tie", "b-last-only", "a-series"}},
		"a namespace": {series.Query{Namespace: "dev"}, []string{"z-tie"}},
		"a name":      {series.Query{About: corev1.ObjectReference{Namespace: "ns", Name: "web"}}, []string{"e-time-only", "c-no-time", "b-last-only", "a-series"}},
		"an odd name": {series.Query{About: corev1.ObjectReference{Name: "a,b=c"}}, []string{"d-tie"}},
		"a UID":       {series.Query{About: corev1.ObjectReference{UID: "web-uid", ResourceVersion: "7"}}, []string{"e-time-only", "a-series"}},
		"a range":     {series.Query{Since: second(21), Until: second(30)}, []string{"b-last-only", "a-series"}},
		"until":       {series.Query{Until: second(5)}, []string{"a-series"}},
		"the latest":  {series.Query{Limit: 1}, []string{"a-series"}},
	} {
		timeline, err := f.events.Timeline(t.Context(), c.query)
		require.NoError(t, err)
		assert.Equal(t, c.want, names(timeline), name)
	}
	assert.True(t, apierrors.IsBadRequest(errorOf(f.events.Timeline(t.Context(), series.Query{Since: second(2), Until: second(1)}))))
}
