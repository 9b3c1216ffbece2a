package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/client/pkg/v3/transport"
)

// endpoint is a URL to listen at.
type endpoint struct {
	scheme           string
	network, address string
	isLocal          bool
	tls              *tls.Config // nil for http and unix
}

func parseEndpoint(text string) (endpoint, error) {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains([]string{"http", "https", "unix", "unixs"}, u.Scheme) {
		return endpoint{}, fmt.Errorf("%q is no URL such as http://127.0.0.1:2379 or unix:///run/logbook.sock", text)
	}
	if strings.HasPrefix(u.Scheme, "unix") {
		path := u.Opaque + u.Host + u.Path
		if path == "" {
			return endpoint{}, fmt.Errorf("%q has no path", text)
		}
		return endpoint{scheme: u.Scheme, network: "unix", address: path, isLocal: true}, nil
	}
	if u.Hostname() == "localhost" {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	address, err := netip.ParseAddrPort(u.Host)
	if err != nil || strings.Trim(u.Path, "/") != "" {
		return endpoint{}, fmt.Errorf("%q must have an IP address or localhost, a port, and no path", text)
	}
	return endpoint{scheme: u.Scheme, network: "tcp", address: address.String(), isLocal: address.Addr().IsLoopback()}, nil
}

func (e endpoint) isSecure() bool {
	return strings.HasSuffix(e.scheme, "s")
}

// urlOf has the port that the system chose, if the URL left that to it.
func (e endpoint) urlOf(listener net.Listener) string {
	return e.scheme + "://" + listener.Addr().String()
}

func listenAll(endpoints []endpoint) (listeners []net.Listener, _ error) {
	for _, e := range endpoints {
		if e.network == "unix" {
			removeIfStale(e.address)
		}
		listener, err := net.Listen(e.network, e.address)
		if err != nil {
			for _, opened := range listeners {
				_ = opened.Close()
			}
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// removeIfStale removes the socket that a killed server has left. If there is anything else at path, listening says so.
func removeIfStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSocket == 0 {
		return
	}
	const refusedOnWindows = syscall.Errno(10061)
	conn, err := net.Dial("unix", path)
	switch {
	case err == nil:
		_ = conn.Close()
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, refusedOnWindows):
		_ = os.Remove(path)
	}
}

// certificates is the flags for TLS.
type certificates struct {
	transport.TLSInfo
}

func (c *certificates) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.CertFile, "cert-file", "", "the `file` of the server's certificate, for https and unixs")
	flags.StringVar(&c.KeyFile, "key-file", "", "the `file` of its key")
	flags.StringVar(&c.TrustedCAFile, "trusted-ca-file", "", "the `file` of the authority that must have signed each client's certificate")
	flags.BoolVar(&c.ClientCertAuth, "client-cert-auth", false, "demand a certificate of each client, as --trusted-ca-file does by itself")
}

// endpoints parses URLs, and refuses those that the certificates do not protect as they should.
func (c *certificates) endpoints(urls []string) (endpoints []endpoint, _ error) {
	config, err := c.load()
	if err != nil {
		return nil, err
	}
	for _, text := range urls {
		e, err := parseEndpoint(text)
		switch {
		case err != nil:
			return nil, err
		case !e.isLocal && (!e.isSecure() || c.TrustedCAFile == ""):
			return nil, fmt.Errorf("other machines can reach %s, so it needs https, with --cert-file, --key-file and --trusted-ca-file", text)
		case e.isSecure() && config == nil:
			return nil, fmt.Errorf("%s needs --cert-file and --key-file", text)
		case e.isSecure():
			e.tls = config
		}
		endpoints = append(endpoints, e)
	}
	if config != nil && !slices.ContainsFunc(endpoints, endpoint.isSecure) {
		return nil, errors.New("--cert-file would protect nothing, as no URL is https or unixs")
	}
	return endpoints, nil
}

// load returns nil if no flag is set.
func (c *certificates) load() (*tls.Config, error) {
	switch {
	case c.ClientCertAuth && c.TrustedCAFile == "":
		return nil, errors.New("--client-cert-auth needs --trusted-ca-file")
	case c.CertFile == "" && c.KeyFile == "" && c.TrustedCAFile == "":
		return nil, nil
	case c.CertFile == "" || c.KeyFile == "":
		return nil, errors.New("TLS needs both --cert-file and --key-file")
	}
	config, err := c.ServerConfig()
	if err != nil {
		return nil, fmt.Errorf("the certificates: %w", err)
	}
	return config, nil
}
