package server

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/logbook/logbook/store/internal/base/invariant"
)

// random makes UIDs and names. Each has its own stream, so that one more named
// object in a test changes no generated name.
type random struct {
	mu    sync.Mutex
	uids  *rand.ChaCha8
	names *rand.Rand
}

func newRandom(seed uint64) *random {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	return &random{uids: rand.NewChaCha8(key), names: rand.New(rand.NewPCG(seed, 0))}
}

func (r *random) uid() types.UID {
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := uuid.NewRandomFromReader(r.uids)
	invariant.NoError(err, "reading from ChaCha8 never fails")
	return types.UID(id.String())
}

func (r *random) name(base string) string {
	const alphabet, suffixLength = "bcdfghjklmnpqrstvwxz2456789", 5 // as a real server has them
	r.mu.Lock()
	defer r.mu.Unlock()
	name := []byte(base[:min(len(base), names.MaxGeneratedNameLength)])
	for range suffixLength {
		name = append(name, alphabet[r.names.IntN(len(alphabet))])
	}
	return string(name)
}
