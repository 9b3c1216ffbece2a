package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/authorization/path"
	authorizerunion "k8s.io/apiserver/pkg/authorization/union"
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

func openAccess(dir string, address net.IP, port uint16) (*access, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	a := &access{serving: options.NewSecureServingOptions().WithLoopback(), token: rand.Text(), kubeconfig: filepath.Join(dir, "kubeconfig")}
	a.serving.BindAddress, a.serving.ServerCert.CertDirectory = address, dir
	if err := a.serving.MaybeDefaultWithSelfSignedCerts(loopback, nil, nil); err != nil {
		return nil, err
	}
	if err := a.listen(port, a.loadPrevious()); err != nil {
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

// listen takes the port that is asked for or, if that is 0, the previous one or any other.
func (a *access) listen(asked uint16, previous string) (err error) {
	ports := []string{previous, "0"}
	if asked != 0 {
		ports = []string{fmt.Sprint(asked)}
	}
	for _, port := range ports {
		a.serving.Listener, err = net.Listen("tcp", net.JoinHostPort(a.serving.BindAddress.String(), port))
		if err == nil {
			break
		}
	}
	return err
}

// url is for a client on the same host, or at the other end of a port-forward.
func (a *access) url() string {
	address := *a.serving.Listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.ParseIP(loopback)
	}
	return "https://" + address.String()
}

func (a *access) writeKubeconfig() error {
	certificate, err := os.ReadFile(a.serving.ServerCert.CertKey.CertFile)
	if err != nil {
		return err
	}
	// The certificate names only loopback, whichever address the server is reached at.
	cluster := &clientcmdapi.Cluster{Server: a.url(), CertificateAuthorityData: certificate, TLSServerName: loopback}
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"logbook": cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {Token: a.token}},
		Contexts:       map[string]*clientcmdapi.Context{"logbook": {Cluster: "logbook", AuthInfo: "admin"}},
		CurrentContext: "logbook",
	})
	// A restart normally changes nothing, and then must work on a full disk too.
	if previous, _ := os.ReadFile(a.kubeconfig); err == nil && !bytes.Equal(previous, content) {
		err = replaceFile(a.kubeconfig, content)
	}
	return errors.Join(err, os.Chmod(a.kubeconfig, 0o600)) // in case the file was there before
}

// replaceFile leaves the old content, and so the token, if it fails.
func replaceFile(name string, content []byte) error {
	if err := os.WriteFile(name+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

// applyTo admits the holder of the token. Anyone may ask the two probes, as a kubelet has no token.
func (a *access) applyTo(config *server.Config) error {
	admin := &user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup}}
	config.Authentication.Authenticator = union.NewFailOnError(
		authenticatorfactory.NewFromTokens(map[string]*user.DefaultInfo{a.token: admin}, nil),
		anonymous.NewAuthenticator([]apiserver.AnonymousAuthCondition{{Path: "/livez"}, {Path: "/readyz"}}))
	privileged := authorizerfactory.NewPrivilegedGroups(user.SystemPrivilegedGroup)
	probes, err := path.NewAuthorizer([]string{"/livez", "/readyz"})
	if err != nil {
		return err
	}
	config.Authorization.Authorizer, err = authorizerunion.New(
		authorizerunion.NamedAuthorizer{AuthorizerName: "token", Authorizer: privileged},
		authorizerunion.NamedAuthorizer{AuthorizerName: "probes", Authorizer: probes})
	if err != nil {
		return err
	}
	return a.serving.ApplyTo(&config.SecureServing, &config.LoopbackClientConfig)
}
