package etcdserver

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"
)

// Config sets up [Serve]. The zero Config is ready to use on a unix socket or a loopback address.
type Config struct {
	// TLS, if set, secures each connection. Unless the listener is on a unix socket or a loopback
	// address, it must be set, with ClientCAs and with a ClientAuth of [tls.RequireAndVerifyClientCert].
	TLS *tls.Config

	// MaxRequestBytes bounds a write. The default is etcd's, 1.5 MiB. The DB's object limit holds too.
	MaxRequestBytes int
	// ProgressInterval is how long a watcher that asked for progress notifications goes without
	// hearing anything. The default is 5 s, and the least 100 ms.
	ProgressInterval time.Duration
	// AutoCompaction lets the DB go on compacting what is older than its retention. Otherwise that is
	// suspended while Serve runs, as kube-apiserver compacts by itself and must know of each compaction.
	// The DB's limits on size hold either way.
	AutoCompaction bool

	// Name and ClientURLs are what the member list shows. The defaults are "default" and the listener's address.
	Name       string
	ClientURLs []string
}

// Validate returns the first mistake in c, or nil. [Serve] calls it, and also checks that c suits the listener.
func (c Config) Validate() error {
	const mostRequestBytes, leastProgressInterval = 64 << 20, 100 * time.Millisecond
	switch {
	case c.MaxRequestBytes < 0 || c.MaxRequestBytes > mostRequestBytes:
		return fmt.Errorf("the limit for a request is %d bytes, and must be 1 to %d", c.MaxRequestBytes, mostRequestBytes)
	case c.ProgressInterval != 0 && c.ProgressInterval < leastProgressInterval:
		return fmt.Errorf("the interval of progress notifications is %v, and must be at least %v", c.ProgressInterval, leastProgressInterval)
	case c.TLS != nil && len(c.TLS.Certificates) == 0 && c.TLS.GetCertificate == nil && c.TLS.GetConfigForClient == nil:
		return errors.New("the TLS config has no certificate")
	}
	return nil
}

func (c Config) complete(address net.Addr) (Config, error) {
	if !isLocal(address) {
		if !verifiesClients(c.TLS) {
			return c, fmt.Errorf("other machines can reach %v, so it needs TLS with client certificates: whoever connects can read and write everything", address)
		}
		c.TLS = alwaysVerifying(c.TLS)
	}
	c.MaxRequestBytes = cmp.Or(c.MaxRequestBytes, 3<<19)
	c.ProgressInterval = cmp.Or(c.ProgressInterval, 5*time.Second)
	c.Name = cmp.Or(c.Name, "default")
	if len(c.ClientURLs) == 0 {
		c.ClientURLs = []string{c.scheme(address) + "://" + address.String()}
	}
	return c, c.Validate()
}

func (c Config) scheme(address net.Addr) string {
	scheme := "http"
	if address.Network() == "unix" {
		scheme = "unix"
	}
	if c.TLS != nil {
		scheme += "s"
	}
	return scheme
}

// verifiesClients insists on ClientCAs, as without them any public authority's certificate would do.
func verifiesClients(c *tls.Config) bool {
	return c != nil && c.ClientAuth == tls.RequireAndVerifyClientCert && c.ClientCAs != nil
}

// alwaysVerifying also holds to that rule each config that c chooses for a client.
func alwaysVerifying(c *tls.Config) *tls.Config {
	choose := c.GetConfigForClient
	if choose == nil {
		return c
	}
	c = c.Clone()
	c.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		chosen, err := choose(hello)
		if chosen != nil && !verifiesClients(chosen) {
			return nil, errors.New("GetConfigForClient returned a config that does not verify client certificates")
		}
		return chosen, err
	}
	return c
}

// isLocal is false of any kind of address that it does not know.
func isLocal(address net.Addr) bool {
	switch address.Network() {
	case "unix", "pipe", "bufconn": // the last two are in memory
		return true
	}
	tcp, isTCP := address.(*net.TCPAddr)
	return isTCP && tcp.IP.IsLoopback()
}
