package main

import (
	"bufio"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// startServing runs the command in a process of its own, and returns the first so many URLs that it serves at.
func startServing(t *testing.T, count int, args ...string) (cmd *exec.Cmd, urls []string) {
	cmd = exec.CommandContext(t.Context(), os.Args[0], append([]string{"serve"}, args...)...)
	cmd.Env = append(os.Environ(), asCommand+"=1")
	log := bufio.NewScanner(must(cmd.StderrPipe()))
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for last := ""; len(urls) < count; last = log.Text() {
		require.True(t, log.Scan(), last)
		if _, url, found := strings.Cut(log.Text(), " url="); found {
			urls = append(urls, url)
		}
	}
	return cmd, urls
}

func connectTo(t *testing.T, config clientv3.Config) *clientv3.Client {
	config.Logger = zap.NewNop()
	client := must(clientv3.New(config))
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func fetch(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body))), nil
}

func shortPath(t *testing.T) string {
	dir := must(os.MkdirTemp("", "serve")) //nolint:usetesting // its paths can be too long for a socket
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return filepath.Join(dir, "s")
}

func TestServeSurvivesAKillAndEndsOnATerm(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent SIGTERM")
	}
	dir, socket, ctx := filepath.Join(t.TempDir(), "new"), shortPath(t), t.Context()
	flags := []string{"--listen-client-urls", "unix://" + socket + ",http://localhost:0", "--listen-metrics-urls", "http://127.0.0.1:0"}
	cmd, urls := startServing(t, 3, append(flags, dir)...)
	client := connectTo(t, clientv3.Config{Endpoints: urls[:1]})
	must(client.Put(ctx, "/registry/configmaps/default/a", `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"default","name":"a"}}`))
	assert.Equal(t, urls[:2], must(connectTo(t, clientv3.Config{Endpoints: urls[1:2]}).MemberList(ctx)).Members[0].ClientURLs)
	assert.Contains(t, logbook(t, "get", dir, "cm", "-o", "yaml"), "name: a")
	assert.Contains(t, must(fetch(http.DefaultClient, urls[2]+"/metrics")), "\nlogbook_objects 1\n")
	assert.JSONEq(t, `{"health":"true","reason":""}`, must(fetch(http.DefaultClient, urls[2]+"/readyz")))
	try(t, "serve", "--memory", "--listen-client-urls", urls[0]).failed(t, exitFailed, "address already in use")

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	cmd, _ = startServing(t, 3, append(flags, "--data-dir", dir)...)
	events := client.Watch(ctx, "/registry/", clientv3.WithPrefix(), clientv3.WithRev(2))
	assert.True(t, (<-events).Events[0].IsCreate())

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, cmd.Wait())
	assert.NoFileExists(t, socket)
	logbook(t, "check", dir)
}

func TestServeHasEtcdsLimits(t *testing.T) {
	_, urls := startServing(t, 1, "--memory", "--listen-client-urls", "http://127.0.0.1:0", "--quota-backend-bytes", "100000", "--max-request-bytes", "60000")
	client := connectTo(t, clientv3.Config{Endpoints: urls})
	put := func(key string, size int) error {
		_, err := client.Put(t.Context(), key, strings.Repeat("x", size))
		return err
	}
	assert.Equal(t, []error{rpctypes.ErrRequestTooLarge, nil, rpctypes.ErrNoSpace}, []error{put("a", 61_000), put("a", 59_000), put("b", 59_000)})
}

func TestServeWithTLSTakesOnlyClientsThatItsAuthoritySigned(t *testing.T) {
	newPair := func() transport.TLSInfo {
		return must(transport.SelfCert(zap.NewNop(), t.TempDir(), []string{"127.0.0.1:0"}, 1, x509.ExtKeyUsageClientAuth))
	}
	pair, stranger := newPair(), newPair()
	pair.TrustedCAFile, stranger.TrustedCAFile = pair.CertFile, pair.CertFile
	_, urls := startServing(t, 2, "--memory", "--listen-client-urls", "https://127.0.0.1:0", "--listen-metrics-urls", "https://127.0.0.1:0",
		"--cert-file", pair.CertFile, "--key-file", pair.KeyFile, "--trusted-ca-file", pair.CertFile, "--client-cert-auth")
	webClient := func(info transport.TLSInfo) *http.Client {
		return &http.Client{Transport: &http.Transport{TLSClientConfig: must(info.ClientConfig()), ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	}

	must(connectTo(t, clientv3.Config{Endpoints: urls[:1], TLS: must(pair.ClientConfig())}).Put(t.Context(), "a", ""))
	assert.Contains(t, must(fetch(webClient(pair), urls[1]+"/health")), "true")
	must(fetch(webClient(pair), urls[0])) // gRPC answers that this is no call of its own
	for _, url := range urls {
		for _, refused := range []transport.TLSInfo{stranger, {TrustedCAFile: pair.CertFile}} {
			_, err := fetch(webClient(refused), url)
			assert.Error(t, err, url)
		}
	}
}

func TestServeRefusesBadFlagsBeforeItOpensAnything(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for flags, says := range map[string]string{
		"--memory":                                 "just one of",
		"--data-dir other":                         "just one of",
		"--listen-client-urls=":                    "is empty",
		"--listen-client-urls 127.0.0.1:2379":      "is no URL such as",
		"--listen-client-urls http://127.0.0.1":    "a port",
		"--listen-client-urls unix://":             "has no path",
		"--listen-client-urls https://127.0.0.1:0": "needs --cert-file and --key-file",
		"--client-cert-auth":                       "needs --trusted-ca-file",
		"--cert-file absent":                       "both --cert-file and --key-file",
		"--cert-file absent --key-file absent":     "the certificates: open absent",
		"--watch-progress-notify-interval 1ms":     "at least 100ms",
		"--auto-compaction-retention -1h":          "0 or more",
		"--backup-interval 1h":                     "need each other",
		"--etcd-servers http://127.0.0.1:0":        "unknown flag",
	} {
		try(t, on(dir, "serve --must-exist "+flags)...).failed(t, exitUsage, says)
	}
}

func TestOnlyLocalURLsGoWithoutClientCertificates(t *testing.T) {
	pair := must(transport.SelfCert(zap.NewNop(), t.TempDir(), []string{"127.0.0.1:0"}, 1))
	check := func(info transport.TLSInfo, urls ...string) error {
		_, err := (&certificates{info}).endpoints(urls)
		return err
	}
	verifying := pair
	verifying.TrustedCAFile = pair.CertFile
	for _, host := range []string{"0.0.0.0:2379", "[::]:2379", "192.0.2.1:2379"} {
		assert.ErrorContains(t, check(transport.TLSInfo{}, "http://"+host), "other machines can reach")
		assert.ErrorContains(t, check(pair, "https://"+host), "other machines can reach")
		assert.ErrorContains(t, check(verifying, "https://"+host, "http://"+host), "other machines can reach")
		assert.NoError(t, check(verifying, "https://"+host, "http://[::1]:2381"))
	}
	assert.ErrorContains(t, check(verifying, "http://localhost:2379"), "would protect nothing")
	assert.ErrorContains(t, check(verifying, "https://example.com:2379"), "an IP address or localhost")
}

func TestOnlyAStaleSocketIsReplaced(t *testing.T) {
	path := shortPath(t)
	require.NoError(t, os.WriteFile(path, []byte("kept"), 0o600))
	_, err := listenAll([]endpoint{{network: "unix", address: path}})
	assert.ErrorAs(t, err, new(*net.OpError))
	assert.Equal(t, "kept", string(must(os.ReadFile(path))))
}
