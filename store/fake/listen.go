package fake

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/logbook/logbook/store/internal/cluster/server"
)

// Listen serves the cluster on a new port of 127.0.0.1, with TLS, until it is closed. It returns the
// content of an administrator's kubeconfig, for kubectl, helm or envtest's UseExistingCluster.
// Faults and [Cluster.Requests] see those requests too. It does not work inside testing/synctest.
func (c *Cluster) Listen() (kubeconfig []byte, _ error) {
	certificate, err := newCertificate()
	if err != nil {
		return nil, err
	}
	if err := c.enter(); err != nil {
		return nil, err
	}
	defer c.inFlight.Done()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}

	token := rand.Text()
	https := &http.Server{
		Handler: c.networkHandler(token), TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	c.inFlight.Go(func() {
		context.AfterFunc(c.lifetime, func() { _ = https.Close() })
		if err := https.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the fake cluster no longer listens", "error", err)
		}
	})

	const name = "logbook"
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + listener.Addr().String(), CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// networkHandler passes requests on to the transport. There a request with no credentials is
// an administrator's, so only one that has the token may come without.
func (c *Cluster) networkHandler(token string) http.Handler {
	proxy := &httputil.ReverseProxy{
		Transport: transport{c}, Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		ErrorLog:     slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }, // a connection error
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		credentials := req.Header.Get("Authorization")
		switch {
		case subtle.ConstantTimeCompare([]byte(credentials), []byte("Bearer "+token)) == 1:
			req.Header.Del("Authorization")
		case !c.server.HasUsers():
			server.ErrorHandler(apierrors.NewUnauthorized("Unauthorized")).ServeHTTP(w, req)
			return
		case credentials == "":
			req.Header.Set("Authorization", "Anonymous")
		}
		req.Header.Del("Connection") // or the proxy would remove the headers that it names
		proxy.ServeHTTP(w, req)
	})
}

func newCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"localhost"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "logbook"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
