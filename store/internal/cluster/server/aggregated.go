package server

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

// Aggregated discovery has every resource in one answer, for the clients that ask for this type.
const aggregatedType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

func wantsAggregated(req *http.Request) bool {
	for accepted := range strings.SplitSeq(req.Header.Get("Accept"), ",") {
		parts := strings.Split(strings.ReplaceAll(accepted, " ", ""), ";")
		if parts[0] == "application/json" && slices.Contains(parts, "as=APIGroupDiscoveryList") && slices.Contains(parts, "v=v2") {
			return true
		}
	}
	return false
}

// aggregatedDiscovery answers for the core group, or for all others.
func (s *Server) aggregatedDiscovery(core bool) http.Handler {
	var names []string
	byGroup := map[string][]*kinds.Kind{}
	for _, k := range s.served(func(k *kinds.Kind) bool { return core == (k.Group == "") }) {
		if byGroup[k.Group] == nil {
			names = append(names, k.Group)
		}
		byGroup[k.Group] = append(byGroup[k.Group], k)
	}
	text := []byte(`{"kind":"APIGroupDiscoveryList","apiVersion":"apidiscovery.k8s.io/v2","metadata":{},"items":[`)
	for i, name := range names {
		group, err := encodeGroup(byGroup[name])
		if err != nil {
			return ErrorHandler(err)
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, group...)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", aggregatedType)
		_, _ = w.Write(append(text, "]}"...))
	})
}

// encodedGroups has the JSON of each group that has only built-in kinds, by the first of them.
var encodedGroups sync.Map

// encodeGroup takes the kinds of a group, in order of preference.
func encodeGroup(served []*kinds.Kind) ([]byte, error) {
	isBuiltin := !slices.ContainsFunc(served, func(k *kinds.Kind) bool { return k.Custom })
	if known, found := encodedGroups.Load(served[0]); found && isBuiltin {
		return known.([]byte), nil
	}
	group := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: served[0].Group}}
	for _, k := range served {
		i := slices.IndexFunc(group.Versions, func(v apidiscoveryv2.APIVersionDiscovery) bool { return v.Version == k.Version })
		if i < 0 {
			i = len(group.Versions)
			group.Versions = append(group.Versions, apidiscoveryv2.APIVersionDiscovery{Version: k.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent})
		}
		resources, err := endpoints.ConvertGroupVersionIntoToDiscovery(resourcesOf(k))
		if err != nil {
			return nil, err
		}
		group.Versions[i].Resources = append(group.Versions[i].Resources, resources...)
	}
	encoded, err := json.Marshal(group)
	if err == nil && isBuiltin {
		encodedGroups.Store(served[0], encoded)
	}
	return encoded, err
}
