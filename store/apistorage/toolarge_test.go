package apistorage_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// creater is the least that upstream's handler of a POST needs.
type creater struct {
	storage storage.Interface
}

func (creater) New() runtime.Object { return newPod() }

func (c creater) Create(ctx context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	out := newPod()
	return out, c.storage.Create(ctx, "/pods/ns/"+obj.(*example.Pod).Name, obj, out, 0)
}

func post(t *testing.T, s storage.Interface, pod *example.Pod) (code int) {
	t.Helper()
	kind := examplev1.SchemeGroupVersion.WithKind("Pod")
	fieldManager, err := managedfields.NewDefaultFieldManager(managedfields.NewDeducedTypeConverter(), scheme, scheme, scheme, kind, example.SchemeGroupVersion, "", nil)
	require.NoError(t, err)
	handler := handlers.CreateResource(creater{s}, &handlers.RequestScope{
		Namer: handlers.ContextBasedNaming{Namer: meta.NewAccessor()}, Serializer: codecs, Convertor: scheme, Creater: scheme, Typer: scheme,
		Kind: kind, HubGroupVersion: example.SchemeGroupVersion, MetaGroupVersion: metav1.SchemeGroupVersion, FieldManager: fieldManager,
	}, nil)

	ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{Verb: "create", Namespace: "ns"})
	body, response := runtime.EncodeOrDie(podCodec, pod), httptest.NewRecorder()
	handler(response, httptest.NewRequestWithContext(ctx, http.MethodPost, "/?fieldManager=test&fieldValidation=Ignore", strings.NewReader(body)))
	return response.Code
}

func TestUpstreamsHandlerDropsManagedFieldsToFit(t *testing.T) {
	tier.SkipIfShort(t)
	const limitOnEtcd = 3 << 19
	s, _ := newStorage(t, openDB(t, "", store.WithObjectLimit(limitOnEtcd)), podCodec, nil)
	large, tooLarge := podNamed("large"), podNamed("too-large")
	large.Spec.NodeSelector, tooLarge.Spec.Hostname = map[string]string{}, strings.Repeat("x", limitOnEtcd)
	for i := range 36_000 { // 792 kB, and more in managedFields
		large.Spec.NodeSelector[fmt.Sprintf("key-%011d", i)] = "v"
	}
	require.Equal(t, http.StatusCreated, post(t, s, large))
	require.Equal(t, http.StatusCreated, post(t, s, podNamed("small")))
	assert.Equal(t, http.StatusRequestEntityTooLarge, post(t, s, tooLarge))

	stored := list(t, s, from(""))
	require.Equal(t, []string{"large", "small"}, namesIn(stored))
	assert.Len(t, stored.Items[0].Spec.NodeSelector, 36_000)
	assert.Empty(t, stored.Items[0].ManagedFields)
}

func TestAWriteThatIsTooLargeIsA413ThatHandlersRecognise(t *testing.T) {
	s, _ := newStorage(t, openDB(t, ""), podCodec, nil)
	large := podNamed("a")
	large.Spec.Hostname = strings.Repeat("x", 4<<20)
	update := func(ctx context.Context, result runtime.Object, err error) error {
		return s.GuaranteedUpdate(ctx, "/pods/ns/a", newPod(), true, nil, storage.SimpleUpdate(func(runtime.Object) (runtime.Object, error) { return result, err }), nil)
	}
	inRequest := request.WithRequestInfo(t.Context(), &request.RequestInfo{Verb: "update"})

	for name, write := range map[string]func(context.Context) error{
		"create": func(ctx context.Context) error { return s.Create(ctx, "/pods/ns/a", large, nil, 0) },
		"update": func(ctx context.Context) error { return update(ctx, large, nil) },
	} {
		direct, served := write(t.Context()), write(inRequest)
		assert.IsType(t, &apierrors.StatusError{}, direct, name) //nolint:testifylint // it must not be wrapped
		assert.True(t, apierrors.IsRequestEntityTooLargeError(direct), name)
		assert.ErrorAs(t, served, new(*apierrors.StatusError), name)
		assert.Equal(t, responsewriters.ErrorToAPIStatus(direct), responsewriters.ErrorToAPIStatus(served), name)
		assert.Equal(t, codes.ResourceExhausted, status.Code(served), name)
	}

	own := apierrors.NewRequestEntityTooLargeError("the patch has too many operations")
	assert.Same(t, own, update(inRequest, nil, own))
}
