package bench

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARatioIsOfMediansAndToTheBestPeer(t *testing.T) {
	var results []Result
	for backend, values := range map[string][]float64{"own": {1, 10, 1000}, "slow": {80, 100}, "quick": {20}, "other": {1}} {
		for _, value := range values {
			results = append(results, Result{backend, "time", value, "ns/op", ""}, Result{backend, "rate", value, "ops/s", ""})
		}
	}
	backends := []Backend{{Name: "own"}, {Name: "slow", Peer: true}, {Name: "quick", Peer: true}, {Name: "other"}}
	r := newReport(&command{Suite: Suite{Backends: backends}}, results)

	assert.InDelta(t, 2, r.ratio("time", "own", ""), 1e-9)
	assert.InDelta(t, 9, r.ratio("time", "own", "slow"), 1e-9)
	assert.InDelta(t, 1.0/9, r.ratio("rate", "own", ""), 1e-9)
	assert.Zero(t, r.ratio("absent", "own", ""))
}
