package controlplane

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"

	"gopkg.in/go-jose/go-jose.v2/jwt"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/authorization/union"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	serviceaccountcontroller "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/serviceaccount"
	"k8s.io/kubernetes/plugin/pkg/auth/authorizer/rbac"

	"github.com/logbook/logbook/store/internal/cluster/server"
)

const issuer = "https://kubernetes.default.svc"

var audiences = authenticator.Audiences{issuer}

// access is who a client is, and what it may do.
type access struct {
	authorizer authorizer.Authorizer
	rules      authorizer.RuleResolver
	bearers    authenticator.Request
	tokens     func() (tokens, error)
}

// tokens are those of service accounts, with a key of the cluster's own.
type tokens struct {
	serviceaccount.TokenGenerator
	authenticator.Token
}

func newAccess(client func() kubernetes.Interface, informers informers.SharedInformerFactory) *access {
	roles := informers.Rbac().V1()
	byRole := rbac.New(
		&rbac.RoleGetter{Lister: roles.Roles().Lister()}, &rbac.RoleBindingLister{Lister: roles.RoleBindings().Lister()},
		&rbac.ClusterRoleGetter{Lister: roles.ClusterRoles().Lister()}, &rbac.ClusterRoleBindingLister{Lister: roles.ClusterRoleBindings().Lister()})
	either, err := union.New(
		union.NamedAuthorizer{AuthorizerName: "privileged", Authorizer: authorizerfactory.NewPrivilegedGroups(user.SystemPrivilegedGroup)},
		union.NamedAuthorizer{AuthorizerName: "rbac", Authorizer: byRole})
	utilruntime.Must(err) // only a bad name fails

	a := &access{authorizer: either, rules: byRole, tokens: sync.OnceValues(func() (tokens, error) { return newTokens(client(), informers) })}
	a.bearers = group.NewAuthenticatedGroupAdder(bearertoken.New(a))
	return a
}

func newTokens(client kubernetes.Interface, informers informers.SharedInformerFactory) (t tokens, _ error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return t, err
	}
	keys, err := serviceaccount.StaticPublicKeysGetter([]any{key.Public()})
	if err != nil {
		return t, err
	}
	core, webhooks := informers.Core().V1(), informers.Admissionregistration().V1()
	boundObjects := serviceaccountcontroller.NewGetterFromClient(client, core.Secrets().Lister(), core.ServiceAccounts().Lister(), core.Pods().Lister(),
		core.Nodes().Lister(), webhooks.ValidatingWebhookConfigurations().Lister(), webhooks.MutatingWebhookConfigurations().Lister())
	t.Token = serviceaccount.JWTTokenAuthenticator([]string{issuer}, keys, audiences, serviceaccount.NewValidator(boundObjects))
	t.TokenGenerator, err = serviceaccount.JWTTokenGenerator(issuer, key)
	return t, err
}

func (a *access) GenerateToken(ctx context.Context, claims *jwt.Claims, private any) (string, error) {
	t, err := a.tokens()
	if err != nil {
		return "", err
	}
	return t.GenerateToken(ctx, claims, private)
}

func (a *access) AuthenticateToken(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	if named, ok := userOf(token); ok {
		return &authenticator.Response{User: named, Audiences: audiences}, true, nil
	}
	t, err := a.tokens()
	if err != nil {
		return nil, false, err
	}
	return t.AuthenticateToken(ctx, token)
}

// AuthenticateRequest takes a client with no credentials for the administrator, and one with any but a token for nobody.
func (a *access) AuthenticateRequest(req *http.Request) (*authenticator.Response, bool, error) {
	switch credentials := req.Header.Get("Authorization"); {
	case credentials == "":
		return &authenticator.Response{User: server.Administrator}, true, nil
	case strings.HasPrefix(strings.ToLower(credentials), "bearer "):
		return a.bearers.AuthenticateRequest(req)
	}
	return anonymous.NewAuthenticator(nil).AuthenticateRequest(req)
}

func (a *access) Authorizer() authorizer.UnconditionalAuthorizer {
	return a.authorizer
}

func (a *access) Guard(next http.Handler) http.Handler {
	withImpersonation := impersonation.WithImpersonation
	if feature.DefaultFeatureGate.Enabled(features.ConstrainedImpersonation) {
		withImpersonation = impersonation.WithConstrainedImpersonation
	}
	codecs := legacyscheme.Codecs
	guarded := filters.WithAuthentication(
		withImpersonation(filters.WithAuthorization(next, a.authorizer, codecs), a.authorizer, codecs), a, filters.Unauthorized(codecs), audiences, nil)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req.Header = req.Header.Clone() // the filters remove what they have read, and in process it is the client's own
		guarded.ServeHTTP(w, req)
	})
}
