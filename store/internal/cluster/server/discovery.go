package server

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/util/compatibility"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

// discovery serves every path that is not a resource's.
func (s *Server) discovery(req *http.Request) http.Handler {
	urlPath := path.Clean(req.URL.Path)
	if (urlPath == "/api" || urlPath == "/apis") && wantsAggregated(req) {
		return s.aggregatedDiscovery(urlPath == "/api")
	}
	if strings.HasPrefix(urlPath, "/openapi/") && s.controlPlane != nil {
		return s.controlPlane.OpenAPI()
	}
	switch urlPath {
	case "/healthz", "/livez", "/readyz":
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok")) })
	case "/version":
		release := compatibility.DefaultBuildEffectiveVersion().BinaryVersion()
		major, minor, _ := strings.Cut(release.WithPatch(0).String(), ".")
		return asJSON(version.Info{Major: major, Minor: strings.TrimSuffix(minor, ".0"), GitVersion: "v" + major + "." + minor})
	case "/api":
		return asJSON(metav1.APIVersions{TypeMeta: typeOf("APIVersions"), Versions: []string{"v1"}})
	case "/api/v1":
		return s.resourceList(schema.GroupVersion{Version: "v1"})
	case "/apis":
		return asJSON(metav1.APIGroupList{TypeMeta: typeOf("APIGroupList"), Groups: s.groups()})
	}
	if parent, name := path.Split(urlPath); path.Dir(path.Clean(parent)) == "/apis" {
		return s.resourceList(schema.GroupVersion{Group: path.Base(parent), Version: name})
	}
	for _, group := range s.groups() {
		if urlPath == "/apis/"+group.Name {
			group.TypeMeta = typeOf("APIGroup")
			return asJSON(group)
		}
	}
	return ErrorHandler(errNoSuchPath)
}

func asJSON[T any](document T) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { responsewriters.WriteRawJSON(http.StatusOK, document, w) })
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: "v1", Kind: kind}
}

// served returns the kinds in order of preference, which is how a client chooses among resources of one name.
func (s *Server) served(include func(*kinds.Kind) bool) []*kinds.Kind {
	s.mu.RLock()
	all := maps.Clone(s.custom.ByResource)
	s.mu.RUnlock()
	maps.Copy(all, s.builtin.ByResource)
	maps.DeleteFunc(all, func(_ schema.GroupVersionResource, k *kinds.Kind) bool { return k.Unserved || !include(k) })

	rank := func(k *kinds.Kind) int {
		switch {
		case k.Group == extensionsv1beta1.GroupName: // each of its kinds has moved to another group
			return 2
		case k.Custom:
			return 1
		}
		return 0
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *kinds.Kind) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Group, b.Group),
			version.CompareKubeAwareVersionStrings(b.Version, a.Version), cmp.Compare(a.Name, b.Name))
	})
}

func (s *Server) groups() (groups []metav1.APIGroup) {
	for _, k := range s.served(func(k *kinds.Kind) bool { return k.Group != "" }) {
		v := metav1.GroupVersionForDiscovery{GroupVersion: k.Group + "/" + k.Version, Version: k.Version}
		switch i := slices.IndexFunc(groups, func(g metav1.APIGroup) bool { return g.Name == k.Group }); {
		case i < 0:
			groups = append(groups, metav1.APIGroup{Name: k.Group, PreferredVersion: v, Versions: []metav1.GroupVersionForDiscovery{v}})
		case !slices.Contains(groups[i].Versions, v):
			groups[i].Versions = append(groups[i].Versions, v)
		}
	}
	return groups
}

func (s *Server) resourceList(groupVersion schema.GroupVersion) http.Handler {
	list := metav1.APIResourceList{TypeMeta: typeOf("APIResourceList"), GroupVersion: groupVersion.String()}
	for _, k := range s.served(func(k *kinds.Kind) bool { return k.Resource().GroupVersion() == groupVersion }) {
		for _, r := range resourcesOf(k) {
			if r.Group == groupVersion.Group && r.Version == groupVersion.Version {
				r.Group, r.Version = "", ""
			}
			list.APIResources = append(list.APIResources, r)
		}
	}
	if len(list.APIResources) == 0 {
		return ErrorHandler(errNoSuchPath)
	}
	return asJSON(list)
}

// resourcesOf returns a kind and its subresources, by the names that discovery gives them.
func resourcesOf(k *kinds.Kind) []metav1.APIResource {
	all := []metav1.APIResource{k.APIResource}
	for _, sub := range k.Subresources {
		sub.Name = k.Name + "/" + sub.Name
		all = append(all, sub)
	}
	return all
}
