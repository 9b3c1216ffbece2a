package proof_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/testing/tier"
)

// kill starts a child, and kills it so long after its first message unless it has
// killed itself. It returns the phases that were under way.
func kill(t *testing.T, config childConfig, after time.Duration, want *expected) (interrupted map[phase]bool) {
	t.Helper()
	encoded, err := json.Marshal(config)
	require.NoError(t, err)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(encoded)), &stderr
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	interrupted = map[phase]bool{}
	var timer *time.Timer
	for lines, message := json.NewDecoder(output), (childMessage{}); lines.Decode(&message) == nil; message = (childMessage{}) {
		if timer == nil {
			timer = time.AfterFunc(after, func() { _ = cmd.Process.Kill() }) // it may be dead already
			defer timer.Stop()
		}
		err = errors.Join(err, want.add(message.Changes...))
		want.floor = max(want.floor, message.Floor)
		interrupted[message.Begun], interrupted[message.Ended] = true, false
	}
	require.Error(t, cmd.Wait())
	require.Empty(t, stderr.String())
	require.NoError(t, err)
	return interrupted
}

// Half of the kills come from outside at a random time. The others are aimed at
// a write or sync in some phase, as the phases are too short to be hit often by chance.
func TestKillsLoseNothingThatWasAcknowledgedOrWatched(t *testing.T) {
	t.Parallel()
	const killsPerDatabase = 20
	random, kills := newRandom(t), tier.Pick(6, 24, 1000)
	killPoints := []childConfig{{}, {Phase: recovery, Nth: 8}, {}, {Phase: checkpoint, Nth: 100}, {}, {Phase: compaction, Nth: 100}}
	var (
		h         *harness
		want      *expected
		revisions int64
		killsIn   = map[phase]int{}
	)
	for i := range kills {
		if i%killsPerDatabase == 0 {
			h, want = newHarness(t.TempDir()), newExpected()
		}
		config, after := killPoints[i%len(killPoints)], time.Duration(math.Pow(2, 8*random.Float64())*float64(500*time.Microsecond))
		config.Dir = h.dir
		if config.Phase != "" {
			config.Nth, after = 1+random.Int64N(config.Nth), time.Minute
		}
		before := want.head
		for phase, interrupted := range kill(t, config, after, want) {
			if interrupted && phase != "" {
				killsIn[phase]++
			}
		}
		revisions += want.head - before

		// Reading only leaves the recovery to the next child.
		err := want.reopenAndVerify(t.Context(), h.readOnly())
		if killedWhileCreating := want.head == 0 && errors.Is(err, fs.ErrNotExist); !killedWhileCreating {
			require.NoError(t, err, "kill %d, %+v", i, config)
		}
	}
	require.NoError(t, want.reopenAndWrite(t.Context(), h, 1))
	t.Logf("%d kills, of which in %v; %d revisions acknowledged or watched", kills, killsIn, revisions)
	assert.Len(t, killsIn, 3)
	assert.Positive(t, revisions)
}
