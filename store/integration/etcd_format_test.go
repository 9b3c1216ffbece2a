package integration

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// The file holds the keys of a generated database, as the first release wrote them. Never regenerate it.
func TestFormat1OnEtcdOpensWhole(t *testing.T) {
	t.Parallel()
	var stored map[string][]byte
	require.NoError(t, json.Unmarshal(must(os.ReadFile("testdata/etcd-format-1.json")), &stored))
	config := startEtcd(t, 1).config(t)
	for key, value := range stored {
		must(config.Client.Put(t.Context(), config.Prefix+key, string(value)))
	}

	r := openReplica(t, config, store.WithRetention(100*365*24*time.Hour))
	assert.Equal(t, []string{"a@6", "c@4"}, r.list(from("")))
	assert.Equal(t, "value", string(storetest.Inside(r.db).Metadata().Meta("entry").Value))
	expect(t, r.watch(from("4")), "ERROR 410")
	assert.Equal(t, "8", r.update("c"))
	expect(t, r.watch(from("5")), "MODIFIED a@6", "DELETED b@7", "MODIFIED c@8")
}
