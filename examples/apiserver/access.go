package main

import (
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const loopback = "127.0.0.1"

// access is how the server is reached: a port, a certificate and one token. All
// three are kept across restarts, so that running clients go on.
type access struct {
	serving    *options.SecureServingOptionsWithLoopback
	token      string
	kubeconfig string // its path
}

func openAccess(dir string) (*access, error) {
	a := &access{serving: options.NewSecureServingOptions().WithLoopback(), token: rand.Text(), kubeconfig: filepath.Join(dir, "kubeconfig")}
	a.serving.BindAddress, a.serving.ServerCert.CertDirectory = net.ParseIP(loopback), dir
	if err := a.serving.MaybeDefaultWithSelfSignedCerts(loopback, nil, nil); err != nil {
		return nil, err
	}
	if err := a.listen(a.loadPrevious()); err != nil {
		return nil, err
	}
	if err := a.writeKubeconfig(); err != nil {
		return nil, errors.Join(err, a.serving.Listener.Close())
	}
	return a, nil
}

// loadPrevious takes the token from the last run's kubeconfig, and returns its port.
func (a *access) loadPrevious() (port string) {
	previous, err := clientcmd.LoadFromFile(a.kubeconfig)
	if err != nil || previous.Clusters["logbook"] == nil || previous.AuthInfos["admin"] == nil {
		return ""
	}
	if token := previous.AuthInfos["admin"].Token; token != "" {
		a.token = token
	}
	if address, err := url.Parse(previous.Clusters["logbook"].Server); err == nil {
		return address.Port()
	}
	return ""
}

// listen takes any free port if it cannot have the one it wants.
func (a *access) listen(port string) (err error) {
	a.serving.Listener, err = net.Listen("tcp", net.JoinHostPort(loopback, port))
	if err != nil {
		a.serving.Listener, err = net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	}
	return err
}

func (a *access) url() string {
	return "https://" + a.serving.Listener.Addr().String()
}

func (a *access) writeKubeconfig() error {
	certificate, err := os.ReadFile(a.serving.ServerCert.CertKey.CertFile)
	if err != nil {
		return err
	}
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"logbook": {Server: a.url(), CertificateAuthorityData: certificate}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {Token: a.token}},
		Contexts:       map[string]*clientcmdapi.Context{"logbook": {Cluster: "logbook", AuthInfo: "admin"}},
		CurrentContext: "logbook",
	}, a.kubeconfig)
	return errors.Join(err, os.Chmod(a.kubeconfig, 0o600)) // in case the file was there before
}

// applyTo admits the holder of the token, and nobody else.
func (a *access) applyTo(config *server.Config) error {
	admin := &user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup}}
	config.Authentication.Authenticator = authenticatorfactory.NewFromTokens(map[string]*user.DefaultInfo{a.token: admin}, nil)
	config.Authorization.Authorizer = authorizerfactory.NewPrivilegedGroups(user.SystemPrivilegedGroup)
	return a.serving.ApplyTo(&config.SecureServing, &config.LoopbackClientConfig)
}
