package controllertest

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

// This file plants bugs in a reconciler that writes a Deployment. Only Kubernetes' own rules find them, so it uses kubetest.

// deployer runs a web server for each Site.
type deployer struct {
	client.Client
	bug func(*Site, *appsv1.Deployment) // may be nil
}

func (d deployer) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Site{}
	if err := d.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	server := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, d.Client, server, func() error {
		if server.ResourceVersion == "" {
			server.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"site": site.Name}}
			server.Spec.Template.Labels = map[string]string{"site": site.Name}
			server.Spec.Template.Spec.Containers = []corev1.Container{{Name: "web", Image: "web", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 80}}}}
		}
		server.Spec.Template.Spec.Containers[0].Args = []string{site.Spec.Page}
		if d.bug != nil {
			d.bug(site, server)
		}
		return ctrl.SetControllerReference(site, server, d.Scheme())
	})
	return ctrl.Result{}, err
}

func role(verbsOnDeployments string) fake.Option {
	return fake.WithYAML(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: deployer}, rules: [
  {apiGroups: [example.com], resources: [sites], verbs: [get]}, {apiGroups: [apps], resources: [deployments], verbs: [` + verbsOnDeployments + `]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: deployer},
 roleRef: {kind: ClusterRole, name: deployer}, subjects: [{kind: ServiceAccount, namespace: system, name: deployer}]}`)
}

// exercise is the test that the reconciler's author would write: a creation, a change, and a pass with nothing to do.
func exercise(t *testing.T, verbs string, bug func(*Site, *appsv1.Deployment)) error {
	site := newSite()
	cluster := kubetest.New(t, fake.WithScheme(scheme), fake.WithFiles("crd.yaml"), role(verbs), fake.WithObjects(site))
	admin, err := client.New(cluster.Config(), client.Options{Scheme: scheme})
	require.NoError(t, err)
	own, err := client.New(kubetest.ServiceAccountConfig(cluster, "system", "deployer"), client.Options{Scheme: scheme})
	require.NoError(t, err)

	for _, page := range []string{"first", "second", "second"} {
		require.NoError(t, admin.Get(t.Context(), blog, site))
		site.Spec.Page = page
		require.NoError(t, admin.Update(t.Context(), site))
		cluster.ClearRequests()
		if _, err := (deployer{own, bug}).Reconcile(t.Context(), ctrl.Request{NamespacedName: blog}); err != nil {
			return err
		}
	}
	if writes := cluster.Requests(fake.Match{Verb: "update"}); len(writes) > 0 {
		return fmt.Errorf("a pass with nothing to do made %v", writes)
	}
	return nil
}

func TestKubetestCatchesEachPlantedBug(t *testing.T) {
	const enough = "get, create, update"
	require.NoError(t, exercise(t, enough, nil))
	assert.ErrorContains(t, exercise(t, "get, create", nil), `cannot update resource "deployments"`, "a missing verb")

	for want, bug := range map[string]func(*Site, *appsv1.Deployment){
		"`selector` does not match template `labels`": func(_ *Site, d *appsv1.Deployment) {
			d.Spec.Template.Labels = map[string]string{"app": "web"}
		},
		"field is immutable": func(site *Site, d *appsv1.Deployment) {
			d.Spec.Selector.MatchLabels["page"], d.Spec.Template.Labels["page"] = site.Spec.Page, site.Spec.Page
		},
		"must be no more than 15 characters": func(_ *Site, d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Ports[0].Name = "http-for-visitors"
		},
		"a pass with nothing to do made [update deployments": func(_ *Site, d *appsv1.Deployment) { // it erases the defaults each time
			d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "web", Image: "web"}}
		},
	} {
		assert.ErrorContains(t, exercise(t, enough, bug), want)
	}
}
