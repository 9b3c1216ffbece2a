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
)

// kill starts a victim, and kills it so long after its first news unless it has
// killed itself. It returns the phases that were under way.
func kill(t *testing.T, o orders, after time.Duration, p *promises) (interrupted map[phase]bool) {
	t.Helper()
	encoded, err := json.Marshal(o)
	require.NoError(t, err)
	var complaints strings.Builder
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), victimVariable+"="+string(encoded)), &complaints
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())

	interrupted = map[phase]bool{}
	var timer *time.Timer
	for lines, n := json.NewDecoder(output), (news{}); lines.Decode(&n) == nil; n = (news{}) {
		if timer == nil {
			timer = time.AfterFunc(after, func() { _ = child.Process.Kill() }) // it may be dead already
			defer timer.Stop()
		}
		err = errors.Join(err, p.add(n.Facts...))
		p.floor = max(p.floor, n.Floor)
		interrupted[n.Begun], interrupted[n.Ended] = true, false
	}
	require.Error(t, child.Wait())
	require.Empty(t, complaints.String())
	require.NoError(t, err)
	return interrupted
}

// Half of the kills come from outside at a random time. The others are aimed at
// a write or sync in some phase, which so short a one would seldom meet by chance.
func TestKillsLoseNothingThatWasAcknowledgedOrWatched(t *testing.T) {
	t.Parallel()
	const killsPerDatabase = 20
	random, kills := newRandom(), scale(24, 1000)
	aims := []orders{{}, {Phase: recovery, Nth: 8}, {}, {Phase: checkpoint, Nth: 100}, {}, {Phase: compaction, Nth: 100}}
	var (
		r         *rig
		p         *promises
		revisions int64
		killsIn   = map[phase]int{}
	)
	for i := range kills {
		if i%killsPerDatabase == 0 {
			r, p = newRig(t.TempDir()), newPromises()
		}
		o, after := aims[i%len(aims)], time.Duration(math.Pow(2, 8*random.Float64())*float64(500*time.Microsecond))
		if o.Dir = r.dir; o.Phase != "" {
			o.Nth, after = 1+random.Int64N(o.Nth), time.Minute
		}
		before := p.head
		for phase, interrupted := range kill(t, o, after, p) {
			if interrupted && phase != "" {
				killsIn[phase]++
			}
		}
		revisions += p.head - before

		// Reading only leaves the recovery to the next victim.
		err := p.keptBy(t.Context(), r.readOnly())
		if killedWhileCreating := p.head == 0 && errors.Is(err, fs.ErrNotExist); !killedWhileCreating {
			require.NoError(t, err, "kill %d, %+v", i, o)
		}
	}
	require.NoError(t, p.outlivedBy(t.Context(), r, 1))
	t.Logf("%d kills, of which in %v; %d revisions acknowledged or watched", kills, killsIn, revisions)
	assert.Len(t, killsIn, 3)
	assert.Positive(t, revisions)
}
