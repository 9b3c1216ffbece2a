package main

import (
	"slices"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/tools/cache"
)

// listCustomGroups keeps the groups of CRDs in the older form of /apis. The CRD
// server fills in only the aggregated form.
func listCustomGroups(crds *crdserver.CustomResourceDefinitions) error {
	informer := crds.Informers.Apiextensions().V1().CustomResourceDefinitions().Informer()
	groups := crds.GenericAPIServer.DiscoveryGroupManager

	update := func(obj any) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		name := obj.(*crdv1.CustomResourceDefinition).Spec.Group
		switch versions := servedVersions(name, informer.GetStore()); {
		case name == crdv1.GroupName || name == eventsv1.GroupName: // the server's own
		case len(versions) == 0:
			groups.RemoveGroup(name)
		default:
			groups.AddGroup(metav1.APIGroup{Name: name, Versions: versions, PreferredVersion: versions[0]})
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: update, UpdateFunc: func(_, obj any) { update(obj) }, DeleteFunc: update})
	return err
}

// servedVersions returns those of a group, the preferred one first.
func servedVersions(group string, crds cache.Store) (versions []metav1.GroupVersionForDiscovery) {
	for _, obj := range crds.List() {
		crd := obj.(*crdv1.CustomResourceDefinition)
		for _, v := range crd.Spec.Versions {
			if crd.Spec.Group == group && v.Served && apihelpers.IsCRDConditionTrue(crd, crdv1.Established) {
				versions = append(versions, metav1.GroupVersionForDiscovery{GroupVersion: group + "/" + v.Name, Version: v.Name})
			}
		}
	}
	slices.SortFunc(versions, func(a, b metav1.GroupVersionForDiscovery) int {
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})
	return slices.Compact(versions)
}
