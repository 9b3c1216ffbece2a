package fake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/internal/cluster/inprocess"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/cluster/server"
	"github.com/logbook/logbook/store/internal/kube/builtin"
	"github.com/logbook/logbook/store/series"
)

// Seed creates objects, or the items of lists, as if they had always been there.
// Each keeps its status, UID, generation, timestamps and managed fields, so it can
// be one that is being deleted. CRDs go first, then namespaces. An empty namespace
// means "default", and an owner reference with no UID is given its owner's.
//
// The objects are not altered. No fault applies, and no request is recorded.
// After an error, the objects before the one that it names are there.
func (c *Cluster) Seed(objects ...runtime.Object) error {
	return c.seed([]source{fromObjects(objects)})
}

func (c *Cluster) seed(sources []source) error {
	var seeds []seedObject
	for _, read := range sources {
		more, err := read(c.settings)
		if err != nil {
			return err
		}
		seeds = append(seeds, more...)
	}
	if err := c.enter(); err != nil {
		return err
	}
	defer c.inFlight.Done()
	defer c.server.PauseCollection()() // an owner may come after what it owns

	seeds = c.keepLast(seeds)
	slices.SortStableFunc(seeds, func(a, b seedObject) int { return cmp.Compare(creationOrder(a), creationOrder(b)) })
	owners := c.assignUIDs(seeds)
	for _, s := range seeds {
		err := c.create(s.Object, owners)
		if err == nil {
			continue
		}
		err = fmt.Errorf("seeding %s (%s %q): %w", s.Position, s.Object.GetKind(), s.Object.GetName(), err)
		if !s.optional || !errors.Is(err, errNoSuchKind) {
			return err
		}
		logLeftOut(err)
	}
	return nil
}

// keepLast keeps the last entry that files and texts have for each object, unless
// that is a DELETED event.
func (c *Cluster) keepLast(seeds []seedObject) (kept []seedObject) {
	type key struct {
		kind            schema.GroupVersionKind
		namespace, name string
	}
	seen := map[key]bool{}
	for _, s := range slices.Backward(seeds) {
		k := key{s.Object.GroupVersionKind(), cmp.Or(s.Object.GetNamespace(), metav1.NamespaceDefault), s.Object.GetName()}
		if k.kind == eventsv1.SchemeGroupVersion.WithKind("Event") {
			k.kind.Group = corev1.GroupName // the two APIs have the same objects
		}
		if served := c.server.KindOf(k.kind); served != nil && !served.Namespaced {
			k.namespace = ""
		}
		if !s.Deleted && (!s.replaceable || !seen[k]) {
			kept = append(kept, s)
		}
		if s.replaceable && k.name != "" {
			seen[k] = true
		}
	}
	slices.Reverse(kept)
	return kept
}

// creationOrder puts CRDs first, and then namespaces.
func creationOrder(s seedObject) int {
	return -slices.Index([]schema.GroupKind{{Kind: "Namespace"}, definitionKind.GroupKind()}, s.Object.GroupVersionKind().GroupKind())
}

type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// assignUIDs gives each object a UID, so that references can be filled in, in any order.
func (c *Cluster) assignUIDs(seeds []seedObject) map[identity]types.UID {
	uids := map[identity]types.UID{}
	for _, s := range seeds {
		obj := s.Object
		if _, hasMetadata := obj.Object["metadata"].(map[string]any); hasMetadata && obj.GetUID() == "" {
			obj.SetUID(c.server.NewUID())
		}
		uids[identity{obj.GroupVersionKind().GroupKind(), cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault), obj.GetName()}] = obj.GetUID()
	}
	return uids
}

func (c *Cluster) fillOwners(obj *unstructured.Unstructured, seeded map[identity]types.UID) {
	owners := obj.GetOwnerReferences()
	for i, owner := range owners {
		if owner.UID != "" {
			continue
		}
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		namespace := cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
		if k := c.server.KindOf(kind); k != nil && !k.Namespaced {
			namespace = metav1.NamespaceDefault
		}
		owners[i].UID = cmp.Or(c.server.UIDOf(owner, obj.GetNamespace()), seeded[identity{kind.GroupKind(), namespace, owner.Name}])
		obj.SetOwnerReferences(owners)
	}
}

// asCoreEvent rewrites an Event that was made through core/v1 and saved through
// events.k8s.io/v1, which would refuse to create it.
func asCoreEvent(obj *unstructured.Unstructured) (err error) {
	if obj.GroupVersionKind() != eventsv1.SchemeGroupVersion.WithKind("Event") || obj.Object["eventTime"] != nil {
		return nil
	}
	var event eventsv1.Event
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, &event, true); err != nil {
		return err
	}
	obj.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(series.ToCore(&event))
	obj.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Event"))
	return err
}

var errNoSuchKind = errors.New("has no such kind: seed its CRD, or, in the light fake, pass its scheme to WithScheme")

// serve returns a kind that is served. APIServices are, from the first that is seeded.
func (c *Cluster) serve(kind schema.GroupVersionKind) (*kinds.Kind, error) {
	r := builtin.APIService
	if c.server.KindOf(kind) == nil && kind == (schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}) {
		if err := c.server.ServeAPIServices(); err != nil {
			return nil, err
		}
	}
	if served := c.server.KindOf(kind); served != nil {
		return served, nil
	}
	return nil, fmt.Errorf("%s %w", kind.GroupVersion(), errNoSuchKind)
}

func (c *Cluster) create(obj *unstructured.Unstructured, seeded map[identity]types.UID) error {
	if err := asCoreEvent(obj); err != nil {
		return err
	}
	kind, err := c.serve(obj.GroupVersionKind())
	if err != nil {
		return err
	}
	if kind.Namespaced {
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
	} else {
		obj.SetNamespace("")
	}
	obj.SetResourceVersion("")
	c.fillOwners(obj, seeded)
	body, err := obj.MarshalJSON()
	if err != nil {
		return err
	}

	target := url.URL{Path: kind.Path(obj.GetNamespace()), RawQuery: "fieldManager=seed&fieldValidation=Strict"}
	req, err := http.NewRequestWithContext(server.WithSeed(context.Background(), obj), http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	info, err := server.Parse(req)
	if err != nil {
		return err
	}
	response := inprocess.Call(c.server.Handler(info), req)
	if response.StatusCode == http.StatusCreated {
		return nil
	}
	var refusal apierrors.StatusError
	if err := json.NewDecoder(response.Body).Decode(&refusal.ErrStatus); err != nil {
		return err
	}
	return &refusal
}
