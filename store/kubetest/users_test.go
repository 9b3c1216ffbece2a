package kubetest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

func (f fixture) whoIs(config *rest.Config) (authenticationv1.UserInfo, error) {
	review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().Create(f.ctx, &authenticationv1.SelfSubjectReview{}, create)
	return review.Status.UserInfo, err
}

func TestAUserMayDoWhatRolesAllow(t *testing.T) {
	f := start(t)
	config := kubetest.UserConfig(f.Cluster, "dev", "team")
	assert.Equal(t, []string{"team", "system:authenticated"}, must(f.whoIs(config)).Groups)
	user := kubernetes.NewForConfigOrDie(config)
	mayCreateRoles := func() bool {
		asked := authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "default", Verb: "create", Group: rbacv1.GroupName, Resource: "roles"},
		}
		return must(user.AuthorizationV1().SelfSubjectAccessReviews().Create(f.ctx, &authorizationv1.SelfSubjectAccessReview{Spec: asked}, create)).Status.Allowed
	}
	assert.False(t, mayCreateRoles())

	must(f.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r},
  rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create]}, {apiGroups: [""], resources: [configmaps], verbs: [patch]}]}`))
	must(f.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: Group, name: team}]}"))
	assert.True(t, mayCreateRoles())
	more := &rbacv1.Role{ObjectMeta: named("more"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}}}}
	assert.ErrorContains(t, failure(user.RbacV1().Roles("default").Create(f.ctx, more, create)), "attempting to grant RBAC permissions not currently held")

	applying := user.CoreV1().RESTClient().Patch("application/apply-patch+yaml").AbsPath("/api/v1/namespaces/default/configmaps/c").Param("fieldManager", "m")
	err := applying.Body([]byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}")).Do(f.ctx).Error()
	assert.True(t, apierrors.IsForbidden(err), "an apply that creates needs that verb too: %v", err)
	assert.True(t, apierrors.IsForbidden(failure(f.whoIs(kubetest.UserConfig(f.Cluster, "")))), "no name is nobody")
}

func TestAControllerThatImpersonatesNeedsThatVerb(t *testing.T) {
	f := start(t)
	config := kubetest.ServiceAccountConfig(f.Cluster, "system", "manager")
	assert.Equal(t, []string{"system:serviceaccounts", "system:serviceaccounts:system", "system:authenticated"}, must(f.whoIs(config)).Groups)
	config.Impersonate.UserName = "tenant"
	assert.True(t, apierrors.IsForbidden(failure(f.whoIs(config))))

	must(f.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r}, rules: [{apiGroups: [""], resources: [users], verbs: [impersonate]}]}`))
	must(f.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: r}, roleRef: {kind: ClusterRole, name: r},
  subjects: [{kind: ServiceAccount, namespace: system, name: manager}]}`))
	assert.Equal(t, "tenant", must(f.whoIs(config)).Username)
}

func TestATokenIsValidInItsClusterWhileItsObjectsExist(t *testing.T) {
	pod := newPod("p")
	pod.Spec.ServiceAccountName = "robot"
	seeds := fake.WithObjects(&corev1.ServiceAccount{ObjectMeta: named("robot")}, pod)
	f, other := start(t, seeds, fake.WithRandomSeed(1)), start(t, seeds, fake.WithRandomSeed(1))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: "p"}}}
	token := must(f.CoreV1().ServiceAccounts("default").CreateToken(f.ctx, "robot", request, create)).Status.Token
	isValidIn := func(f fixture) bool {
		return must(f.AuthenticationV1().TokenReviews().Create(f.ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, create)).Status.Authenticated
	}
	assert.True(t, isValidIn(f))
	assert.False(t, isValidIn(other))

	config := f.Config()
	config.BearerToken = token
	assert.Equal(t, "system:serviceaccount:default:robot", must(f.whoIs(config)).Username)
	config.Impersonate.UserName = "admin"
	assert.True(t, apierrors.IsForbidden(failure(f.whoIs(config))))

	require.NoError(t, f.CoreV1().Pods("default").Delete(f.ctx, "p", remove))
	assert.True(t, apierrors.IsUnauthorized(failure(f.whoIs(config))))
}

func TestOnTheNetworkOnlyTheKubeconfigIsAnAdministrator(t *testing.T) {
	f := start(t)
	config := must(clientcmd.RESTConfigFromKubeConfig(must(f.Listen())))
	assert.Equal(t, "admin", must(f.whoIs(config)).Username)
	assert.ErrorContains(t, failure(f.whoIs(rest.AnonymousClientConfig(config))), `User "system:anonymous" cannot`)
	config.BearerToken = "guessed"
	assert.True(t, apierrors.IsUnauthorized(failure(f.whoIs(config))))
}
