package integration

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/server/v3/embed"
)

// startEtcdProgram runs one member as a process. It cannot be stopped and started.
func startEtcdProgram(t *testing.T, program string, flags ...string) *etcdCluster {
	clients, peers := url.URL{Scheme: "http", Host: freeAddress()}, "http://"+freeAddress()
	cmd := exec.Command(program, append(flags, "--data-dir", t.TempDir(),
		"--listen-client-urls", clients.String(), "--advertise-client-urls", clients.String(),
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return &etcdCluster{t: t, configs: []*embed.Config{{ListenClientUrls: []url.URL{clients}}}} // calls wait until it answers
}

// The other tests run the etcd of go.mod. These are the cases in which versions differ.
func TestOnAnOlderEtcd(t *testing.T) {
	t.Parallel()
	program := os.Getenv("LOGBOOK_OLD_ETCD")
	if program == "" {
		t.Skip("LOGBOOK_OLD_ETCD is not the path of an etcd, such as 3.4")
	}
	tests := map[string]func(*testing.T, *etcdCluster){
		"a watch and a list go on at another": testResumingElsewhere,
		"compaction is shared":                testSharedCompaction,
		"a backlog comes in fragments":        testBacklog,
	}
	for name, test := range lostDeletions {
		tests["a lost deletion "+name] = func(t *testing.T, cluster *etcdCluster) { test(t, cluster, func(*link) {}) }
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startEtcdProgram(t, program))
		})
	}
	t.Run("room is kept for deletions", func(t *testing.T) {
		t.Parallel()
		config := startEtcdProgram(t, program, fmt.Sprint("--quota-backend-bytes=", smallQuota)).config(t)
		config.QuotaBytes = smallQuota
		testWayOut(t, config)
	})
}
