package proof_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestMain(m *testing.M) {
	if config := os.Getenv(childVariable); config != "" {
		fmt.Fprint(os.Stderr, runChild(config))
		os.Exit(2)
	}
	goleak.VerifyTestMain(m)
}

func newRandom(t testing.TB) *rand.Rand {
	t.Helper()
	return rand.New(rand.NewPCG(tier.Seed(t), 0))
}

func pick[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}
