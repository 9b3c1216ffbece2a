package fake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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

	"github.com/logbook/logbook/store/fake/internal/inprocess"
	"github.com/logbook/logbook/store/fake/internal/server"
	"github.com/logbook/logbook/store/internal/kube/manifest"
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
	var entries []manifest.Entry
	for _, read := range sources {
		more, err := read(c.settings)
		if err != nil {
			return err
		}
		entries = append(entries, more...)
	}
	if err := c.enter(); err != nil {
		return err
	}
	defer c.inFlight.Done()
	defer c.server.PauseCollection()() // an owner may come after what it owns

	slices.SortStableFunc(entries, func(a, b manifest.Entry) int { return cmp.Compare(creationOrder(a), creationOrder(b)) })
	owners := c.assignUIDs(entries)
	for _, entry := range entries {
		if err := c.create(entry.Object, owners); err != nil {
			return fmt.Errorf("seeding %s (%s %q): %w", entry.Position, entry.Object.GetKind(), entry.Object.GetName(), err)
		}
	}
	return nil
}

func creationOrder(entry manifest.Entry) int {
	return -slices.Index([]string{"Namespace", "CustomResourceDefinition.apiextensions.k8s.io"}, entry.Object.GroupVersionKind().GroupKind().String())
}

type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// assignUIDs gives each object a UID, so that references can be filled in, in any order.
func (c *Cluster) assignUIDs(entries []manifest.Entry) map[identity]types.UID {
	uids := map[identity]types.UID{}
	for _, entry := range entries {
		obj := entry.Object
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

func (c *Cluster) create(obj *unstructured.Unstructured, seeded map[identity]types.UID) error {
	if err := asCoreEvent(obj); err != nil {
		return err
	}
	kind := c.server.KindOf(obj.GroupVersionKind())
	if kind == nil {
		return fmt.Errorf("%s has no such kind: seed its CRD, or pass its scheme to WithScheme", obj.GetAPIVersion())
	}
	if kind.Namespaced && obj.GetNamespace() == "" {
		obj.SetNamespace(metav1.NamespaceDefault)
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
