package fake

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	clientfake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

// BackClientset puts the cluster in the place of a fake clientset's tracker, and seeds it
// with the tracker's objects. Reactors run as before, and Actions still records.
// Call it once, before the clientset is used; Tracker is of no use afterwards.
func (c *Cluster) BackClientset(clientset *clientfake.Clientset) error {
	if clientset == nil {
		return errors.New("BackClientset needs a clientset, not nil")
	}
	config := c.Config()
	config.UserAgent, config.ContentType = rest.DefaultKubernetesUserAgent(), runtime.ContentTypeProtobuf
	config.NegotiatedSerializer, config.GroupVersion = kinds.Codecs().WithoutConversion(), &schema.GroupVersion{Version: "v1"}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return err
	}
	if err := c.Seed(trackedObjects(clientset.Tracker())...); err != nil {
		return err
	}

	b := bridge{c, client}
	clientset.Lock()
	defer clientset.Unlock()
	clientset.ReactionChain = insertBeforeDefault[clienttesting.Reactor](clientset.ReactionChain,
		&clienttesting.SimpleReactor{Verb: "*", Resource: "*", Reaction: b.react})
	clientset.WatchReactionChain = insertBeforeDefault[clienttesting.WatchReactor](clientset.WatchReactionChain,
		&clienttesting.SimpleWatchReactor{Resource: "*", Reaction: b.watch})
	return nil
}

// trackedObjects returns a list for each kind, in an order that is the same each time.
func trackedObjects(tracker clienttesting.ObjectTracker) (lists []runtime.Object) {
	if tracker == nil {
		return nil
	}
	for _, k := range kinds.Builtin().All {
		if list, err := tracker.List(k.Resource(), k.GroupVersionKind(), metav1.NamespaceAll); err == nil { // a review has no list
			lists = append(lists, list)
		}
	}
	return lists
}

// insertBeforeDefault puts reactor ahead of the one that serves the tracker, and behind
// those that the test has prepended.
func insertBeforeDefault[R any](chain []R, reactor R) []R {
	for i, r := range slices.Backward(chain) {
		if defaultReactorCode().Has(codeOfReactor(r)) {
			return slices.Insert(chain, i, reactor)
		}
	}
	return append(chain, reactor)
}

// defaultReactorCode identifies the reactors that a clientset starts with. Each clientset
// has its own closures, but they run the same code as those of any other.
var defaultReactorCode = sync.OnceValue(func() sets.Set[uintptr] {
	code := sets.New[uintptr]()
	for _, clientset := range []*clientfake.Clientset{clientfake.NewClientset(), clientfake.NewSimpleClientset()} {
		code.Insert(codeOfReactor(clientset.ReactionChain[0]), codeOfReactor(clientset.WatchReactionChain[0]))
	}
	return code.Delete(0)
})

// codeOfReactor returns the address of a reactor's code, or 0 unless it takes every resource.
func codeOfReactor(reactor any) uintptr {
	if r, ok := reactor.(*clienttesting.SimpleReactor); ok && r.Resource == "*" {
		return reflect.ValueOf(r.Reaction).Pointer()
	}
	if r, ok := reactor.(*clienttesting.SimpleWatchReactor); ok && r.Resource == "*" {
		return reflect.ValueOf(r.Reaction).Pointer()
	}
	return 0
}

// bridge turns actions into the requests that a real clientset would have made.
type bridge struct {
	cluster *Cluster
	client  *rest.RESTClient
}

func (b bridge) react(action clienttesting.Action) (handled bool, result runtime.Object, err error) {
	req := b.requestFor(action)
	if req == nil { // such as for logs or discovery
		return false, nil, nil
	}
	response := req.Do(b.cluster.lifetime)
	if err := response.Error(); err != nil || strings.HasPrefix(action.GetVerb(), "delete") {
		return true, nil, err
	}
	result, err = response.Get()
	return true, result, err
}

func (b bridge) requestFor(action clienttesting.Action) *rest.Request {
	switch a := action.(type) {
	case clienttesting.GetActionImpl:
		return b.request(http.MethodGet, a, a.Name, &a.GetOptions)
	case clienttesting.ListActionImpl:
		return b.request(http.MethodGet, a, "", &a.ListOptions)
	case clienttesting.CreateActionImpl:
		switch {
		case a.Subresource == "finalize": // the fake records this update as a creation
			return b.request(http.MethodPut, a, nameOf(a.Object), &a.CreateOptions).Body(a.Object)
		case a.Subresource != "" && a.Name == "":
			a.Name = nameOf(a.Object)
		}
		return b.request(http.MethodPost, a, a.Name, &a.CreateOptions).Body(a.Object)
	case clienttesting.UpdateActionImpl:
		return b.request(http.MethodPut, a, nameOf(a.Object), &a.UpdateOptions).Body(a.Object)
	case clienttesting.PatchActionImpl:
		return b.request(http.MethodPatch, a, a.Name, &a.PatchOptions).SetHeader("Content-Type", string(a.PatchType)).Body(a.Patch)
	case clienttesting.DeleteActionImpl:
		return b.request(http.MethodDelete, a, a.Name, &metav1.GetOptions{}).Body(&a.DeleteOptions)
	case clienttesting.DeleteCollectionActionImpl:
		return b.request(http.MethodDelete, a, "", &a.ListOptions).Body(&a.DeleteOptions)
	}
	return nil
}

func (b bridge) watch(action clienttesting.Action) (handled bool, w watch.Interface, err error) {
	a, _ := action.(clienttesting.WatchActionImpl)
	a.ListOptions.Watch = true
	w, err = b.request(http.MethodGet, action, "", &a.ListOptions).Watch(b.cluster.lifetime)
	return true, w, err
}

func (b bridge) request(method string, action clienttesting.Action, name string, options runtime.Object) *rest.Request {
	resource := action.GetResource()
	req := b.client.Verb(method).AbsPath(kinds.Root(resource.GroupVersion())).
		NamespaceIfScoped(action.GetNamespace(), action.GetNamespace() != "").Resource(resource.Resource).
		SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	// An empty name is an error, where it would otherwise mean the whole collection.
	if verb := action.GetVerb(); name != "" || !slices.Contains([]string{"create", "list", "watch", "delete-collection"}, verb) {
		req.Name(name)
	}
	if subresource := action.GetSubresource(); subresource != "" {
		req.SubResource(subresource)
	}
	return req
}

func nameOf(obj runtime.Object) string {
	if named, ok := obj.(metav1.Object); ok && !isNil(obj) {
		return named.GetName()
	}
	return ""
}
