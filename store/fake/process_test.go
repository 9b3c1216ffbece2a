package fake_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestAProgramThatUsesTheFakeKeepsItsSettings(t *testing.T) {
	tier.SkipIfShort(t)
	var stderr strings.Builder
	program := exec.CommandContext(t.Context(), "go", "run", "./testdata/program")
	program.Stderr = &stderr
	output, err := program.Output()
	require.NoError(t, err, stderr.String())
	assert.Equal(t, `error handler in: runtime.go
error handler in: runtime.go
panic handlers: 1 true
limit on JSON patch copies: 0
kinds added to client-go's scheme: 0
`, string(output))
}

func TestHandleErrorLogsInABubbleAndDoesNotPause(t *testing.T) {
	utilruntime.HandleErrorWithLogger(logr.Discard(), nil, "at the real time")
	synctest.Test(t, func(t *testing.T) {
		var lines []string
		logger := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{LogCaller: funcr.All})
		for _, age := range []time.Duration{0, 100 * 365 * 24 * time.Hour} {
			time.Sleep(age)
			began := time.Now()
			for range 3 {
				utilruntime.HandleErrorWithLogger(logger, errors.New("down"), "failed")
			}
			assert.Zero(t, time.Since(began))
		}
		require.Len(t, lines, 6)
		assert.Contains(t, lines[0], "process_test.go", "the line names the caller")
	})
}

func TestHandleErrorStillPausesOutsideABubble(t *testing.T) {
	began := time.Now()
	for range 40 { // at least every other call ends a millisecond after the one before it began
		utilruntime.HandleErrorWithLogger(logr.Discard(), nil, "failed")
	}
	assert.GreaterOrEqual(t, time.Since(began), 15*time.Millisecond)
}
