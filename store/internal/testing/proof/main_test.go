package proof_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"go.uber.org/goleak"
)

var (
	soak = flag.Bool("soak", false, "run the proofs long")
	seed = flag.Uint64("seed", 1, "the seed of all random choices")
)

func TestMain(m *testing.M) {
	if orders := os.Getenv(victimVariable); orders != "" {
		fmt.Fprint(os.Stderr, runVictim(orders))
		os.Exit(2)
	}
	goleak.VerifyTestMain(m)
}

// scale returns the size of a proof.
func scale(short, long int) int {
	if *soak {
		return long
	}
	return short
}

func newRandom() *rand.Rand {
	return rand.New(rand.NewPCG(*seed, 0))
}

func pick[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}
