package integration

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// patience bounds a wait for something that is sure to happen.
const patience = 2 * time.Minute

// must is for calls that set a test up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// etcdCluster is real etcd members in this process.
type etcdCluster struct {
	t       *testing.T
	configs []*embed.Config
	members []*embed.Etcd // nil while stopped
}

func startEtcd(t *testing.T, size int) *etcdCluster {
	c := &etcdCluster{t: t, members: make([]*embed.Etcd, size)}
	var peers []string
	for i := range size {
		config := embed.NewConfig()
		config.Name, config.Dir = fmt.Sprint("m", i), t.TempDir()
		config.ZapLoggerBuilder, config.UnsafeNoFsync = embed.NewZapLoggerBuilder(zap.NewNop()), true
		config.ListenClientUrls = []url.URL{{Scheme: "http", Host: freeAddress()}}
		config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: freeAddress()}}
		config.AdvertiseClientUrls, config.AdvertisePeerUrls = config.ListenClientUrls, config.ListenPeerUrls
		c.configs, peers = append(c.configs, config), append(peers, config.Name+"="+config.ListenPeerUrls[0].String())
	}
	t.Cleanup(func() {
		for i := range size {
			c.stop(i)
		}
	})
	for i, config := range c.configs {
		config.InitialCluster = strings.Join(peers, ",")
		c.start(i)
	}
	for _, member := range c.members {
		select {
		case <-member.Server.ReadyNotify():
		case <-time.After(patience):
			t.Fatal("etcd did not become ready")
		}
	}
	return c
}

func (c *etcdCluster) start(i int) {
	c.members[i] = must(embed.StartEtcd(c.configs[i]))
}

func (c *etcdCluster) stop(i int) {
	if c.members[i] != nil {
		c.members[i].Close()
		c.members[i] = nil
	}
}

func (c *etcdCluster) endpoints() (all []string) {
	for _, config := range c.configs {
		all = append(all, config.ListenClientUrls[0].String())
	}
	return all
}
