package controllertest

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "example.com/dns"

// DNS is outside the cluster, so its records need a finalizer to remove them.
type DNS interface {
	Publish(host string) error
	Withdraw(host string) error
}

// Reconciler keeps each Site's page in a ConfigMap, and its host in DNS.
type Reconciler struct {
	client.Client
	DNS DNS
}

// SetupWithManager has the manager call r for each change of a Site or of what it owns.
func (r *Reconciler) SetupWithManager(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).For(&Site{}).Owns(&corev1.ConfigMap{}).Complete(r)
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Site{}
	if err := r.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if site.DeletionTimestamp != nil {
		return ctrl.Result{}, r.takeDown(ctx, site)
	}
	return ctrl.Result{}, r.putUp(ctx, site)
}

func (r *Reconciler) putUp(ctx context.Context, site *Site) error {
	if controllerutil.AddFinalizer(site, finalizer) {
		if err := r.Update(ctx, site); err != nil {
			return err
		}
	}
	page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, page, func() error {
		page.Data = map[string]string{"index.html": site.Spec.Page}
		return ctrl.SetControllerReference(site, page, r.Scheme())
	})
	if err != nil || site.Status.ObservedGeneration == site.Generation {
		return err
	}
	if err := r.DNS.Publish(site.Spec.Host); err != nil {
		return err
	}
	site.Status.ObservedGeneration = site.Generation
	return r.Status().Update(ctx, site)
}

// takeDown leaves the ConfigMap to the garbage collector.
func (r *Reconciler) takeDown(ctx context.Context, site *Site) error {
	if !controllerutil.RemoveFinalizer(site, finalizer) {
		return nil
	}
	if err := r.DNS.Withdraw(site.Spec.Host); err != nil {
		return err
	}
	return r.Update(ctx, site)
}
