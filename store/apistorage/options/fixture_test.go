package options_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage/options"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

const (
	patience     = 30 * time.Second
	pollInterval = 5 * time.Millisecond
)

var (
	codecs = upstream.Codecs
	pods   = upstream.Pods
	newPod = (&example.Pod{}).DeepCopyObject
)

// logBuffer keeps what a DB logs.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// setup is options that have parsed their flags, and the config that they are for.
type setup struct {
	*options.Options
	config *server.Config
	log    logBuffer
}

func newSetup(t *testing.T, dir string, args ...string) *setup {
	t.Helper()
	s := &setup{Options: options.New("/registry", upstream.PodCodec), config: server.NewConfig(codecs)}
	s.Database.StoreOptions = []store.Option{store.WithLogger(slog.New(slog.NewTextHandler(&s.log, nil)))}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.AddFlags(flags)
	require.NoError(t, flags.Parse(append(args, "--data-dir", dir)))
	return s
}

func (s *setup) apply(t *testing.T) *setup {
	t.Helper()
	require.NoError(t, s.ApplyTo(s.config))
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	storetest.Cleanup(t, s.DB())
	return s
}

var certificate = sync.OnceValues(func() (pair [2][]byte, err error) {
	pair[0], pair[1], err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	return pair, err
})

// runningServer is a generic server with no API group, which admits everyone.
type runningServer struct {
	*server.GenericAPIServer
	url    string
	client *http.Client
	stop   func() // returns when Run has
}

func run(t *testing.T, config *server.Config, routes map[string]http.HandlerFunc) *runningServer {
	t.Helper()
	pair, err := certificate()
	require.NoError(t, err)
	content, err := dynamiccertificates.NewStaticCertKeyContent("test", pair[0], pair[1])
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := &runningServer{url: "https://" + listener.Addr().String()}
	config.SecureServing = &server.SecureServingInfo{Listener: listener, Cert: content}
	config.LoopbackClientConfig = &rest.Config{Host: s.url, TLSClientConfig: rest.TLSClientConfig{CAData: pair[0]}}
	config.ExternalAddress, config.EffectiveVersion = listener.Addr().String(), compatibility.DefaultBuildEffectiveVersion()
	config.RequestTimeout = time.Hour // which is also how long a shutdown waits
	s.client, err = rest.HTTPClientFor(config.LoopbackClientConfig)
	require.NoError(t, err)

	s.GenericAPIServer, err = config.Complete(nil).New("test", server.NewEmptyDelegate())
	require.NoError(t, err)
	for path, handler := range routes {
		s.Handler.NonGoRestfulMux.Handle(path, handler)
	}
	ctx, cancel := context.WithCancel(context.Background())
	prepared, ended := s.PrepareRun(), make(chan error, 1)
	go func() { ended <- prepared.RunWithContext(ctx) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		select {
		case err := <-ended:
			assert.NoError(t, err)
		case <-time.After(wait.ForeverTestTimeout):
			assert.Fail(t, "the server does not stop")
		}
	})
	t.Cleanup(s.stop)
	return s
}

func (s *runningServer) get(path string) string {
	recorder := httptest.NewRecorder()
	s.Handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Body.String()
}
