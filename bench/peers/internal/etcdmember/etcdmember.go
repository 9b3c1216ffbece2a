// Package etcdmember runs etcd in this process, for the benchmarks.
package etcdmember

import (
	"context"
	"net/url"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// Start embeds one member on a unix socket in dir, with etcd's defaults but for the quota.
func Start(ctx context.Context, dir string) (endpoint string, stop func(), err error) {
	config := embed.NewConfig()
	config.Dir, config.QuotaBackendBytes = filepath.Join(dir, "data"), 8<<30
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.ListenClientUrls, config.ListenPeerUrls = []url.URL{{Scheme: "unix", Path: filepath.Join(dir, "client")}}, nil
	config.AdvertiseClientUrls = config.ListenClientUrls
	member, err := embed.StartEtcd(config)
	if err != nil {
		return "", nil, err
	}
	select {
	case <-member.Server.ReadyNotify():
		return config.ListenClientUrls[0].String(), member.Close, nil
	case <-ctx.Done():
		member.Close()
		return "", nil, ctx.Err()
	}
}
