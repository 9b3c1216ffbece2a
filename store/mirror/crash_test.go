package mirror_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
)

const victimVariable = "MIRROR_TEST_VICTIM_DIR"

// endlessChange is change n, from 0, of a source that creates, updates and deletes seven names in turn.
func endlessChange(n int) (event watch.Event, described string) {
	const names = 7
	kind, value := []watch.EventType{watch.Added, watch.Modified, watch.Deleted}[n/names%3], n
	if kind == watch.Deleted {
		value -= names
	}
	obj := configMap(fmt.Sprint("n", n%names), fmt.Sprint(value))
	obj.ResourceVersion = pack(fmt.Sprint(n + 1))
	return watch.Event{Type: kind, Object: obj}, fmt.Sprintf("%s endless.%s=%d", kind, obj.Name, value)
}

// beVictim mirrors the endless source until it is killed, and prints each list and each local change.
func beVictim(t *testing.T, dir string) {
	db := openDir(t, dir)
	m := newMirror(t, db)
	local, err := m.Collection().Watch(t.Context(), "", metav1.ListOptions{ResourceVersion: head(db)})
	require.NoError(t, err)
	require.NoError(t, m.Follow(mirror.Source{Name: "endless", ListerWatcher: &cache.ListWatch{
		ListWithContextFunc: func(_ context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			if isPage(fmt.Sprint(opts.Limit)) {
				fmt.Println("list")
			}
			return emptyList(pack("0"), ""), nil
		},
		WatchFuncWithContext: func(_ context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			next, err := strconv.Atoi(unpack(t, opts.ResourceVersion))
			events := make(chan watch.Event)
			go func() {
				for ; ; next++ {
					event, _ := endlessChange(next)
					events <- event
				}
			}()
			return watch.NewProxyWatcher(events), err
		},
	}}))
	for range local.ResultChan() {
		fmt.Println("change")
	}
}

func TestKillingTheProcessLeavesNoGapAndNoRepeat(t *testing.T) {
	if dir := os.Getenv(victimVariable); dir != "" {
		beVictim(t, dir)
	}
	dir, random, printed := newDir(t), rand.New(rand.NewPCG(1, 0)), map[string]int{}
	for range tier.Pick(2, 4, 40) {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+dir), os.Stderr
		output, err := victim.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, victim.Start())
		lines := bufio.NewScanner(output)
		for goal := printed["change"] + 1 + random.IntN(200); printed["change"] < goal; printed[lines.Text()]++ {
			require.True(t, lines.Scan(), "the victim ended by itself, after printing %v", printed)
		}
		require.NoError(t, victim.Process.Kill())
		require.NoError(t, errorOf(io.Copy(io.Discard, output)))
		require.Error(t, victim.Wait())
	}
	assert.Equal(t, 1, printed["list"])

	db := openDir(t, dir)
	m := newMirror(t, db)
	stored := history(t, m, "1")
	require.GreaterOrEqual(t, len(stored), printed["change"])
	for n, change := range stored {
		_, want := endlessChange(n)
		require.Equal(t, want, change)
	}
	assert.Equal(t, pack(fmt.Sprint(len(stored))), statusOf(t, m, "endless").ResourceVersion)
}
