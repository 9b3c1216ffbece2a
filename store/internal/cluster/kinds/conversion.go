package kinds

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	crdv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdconversion "k8s.io/apiextensions-apiserver/pkg/apiserver/conversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/cluster/inprocess"
)

// Conversion is what a cluster has to convert custom resources with.
type Conversion struct {
	Schemes []*runtime.Scheme
	// Webhooks is nil in a cluster that calls none. The schemes then stand in for a CRD's.
	Webhooks *inprocess.Webhooks
}

// neededFor returns the part of c that a CRD uses. Like envtest, it prefers a scheme's functions to the strategy None.
func (c Conversion) neededFor(spec *crdv1.CustomResourceDefinitionSpec) (_ Conversion, converts bool) {
	if len(spec.Versions) < 2 {
		return Conversion{}, false
	}
	hasWebhook := spec.Conversion != nil && spec.Conversion.Strategy == crdv1.WebhookConverter
	if hasWebhook && c.Webhooks != nil {
		return Conversion{Webhooks: c.Webhooks}, true
	}
	if hasWebhook || slices.ContainsFunc(c.Schemes, func(s *runtime.Scheme) bool { return hasFunctions(s, spec) }) {
		return Conversion{Schemes: c.Schemes}, true
	}
	return Conversion{}, false
}

// hasFunctions reports whether s converts between any two versions of a CRD. An old one may have no Go type left.
func hasFunctions(s *runtime.Scheme, spec *crdv1.CustomResourceDefinitionSpec) bool {
	kind := schema.GroupKind{Group: spec.Group, Kind: spec.Names.Kind}
	for i, from := range spec.Versions {
		for _, to := range spec.Versions[i+1:] {
			if convertible(s, kind.WithVersion(from.Name), kind.WithVersion(to.Name)) {
				return true
			}
		}
	}
	return false
}

// identity tells conversions apart, for as long as they are not garbage.
func (c Conversion) identity() string {
	addresses := []string{fmt.Sprintf("%p", c.Webhooks)}
	for _, s := range c.Schemes {
		addresses = append(addresses, fmt.Sprintf("%p", s))
	}
	return strings.Join(addresses, " ")
}

// newConvertors returns upstream's. It takes the schemes for a webhook, so that the same rules hold for both.
func (c Conversion) newConvertors(crd crdv1.CustomResourceDefinition, converts bool, schemas schemas) (safe, unsafe runtime.ObjectConvertor, _ error) {
	webhooks := c.Webhooks
	switch {
	case !converts:
		crd.Spec.Conversion = &crdv1.CustomResourceConversion{Strategy: crdv1.NoneConverter}
		return new(crdconversion.CRConverterFactory).NewConverter(&crd)
	case webhooks == nil:
		webhooks = &inprocess.Webhooks{Handler: schemeWebhook{c.Schemes, schemas}}
		crd.Spec.Conversion = &crdv1.CustomResourceConversion{Strategy: crdv1.WebhookConverter, Webhook: &crdv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig:             &crdv1.WebhookClientConfig{Service: &crdv1.ServiceReference{Namespace: "fake", Name: "schemes", Port: new(int32(443))}},
		}}
	}
	factory, err := crdconversion.NewCRConverterFactory(webhooks, webhooks.WrapResolver)
	if err != nil {
		return nil, nil, err
	}
	return factory.NewConverter(&crd)
}

// schemeWebhook converts by the functions of the schemes. Where there are none, it converts only what loses nothing.
type schemeWebhook struct {
	schemes []*runtime.Scheme
	schemas schemas
}

func (h schemeWebhook) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var review crdv1.ConversionReview
	if err := json.NewDecoder(req.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response := &crdv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, obj := range review.Request.Objects {
		converted, err := h.convert(obj.Raw, review.Request.DesiredAPIVersion)
		if err != nil {
			response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
			break
		}
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: converted})
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(crdv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response}) // the caller reports an empty answer
}

func (h schemeWebhook) convert(text []byte, apiVersion string) (runtime.Object, error) {
	var u unstructured.Unstructured
	if err := u.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	from, to := u.GroupVersionKind(), schema.FromAPIVersionAndKind(apiVersion, u.GetKind())
	for _, s := range h.schemes {
		if !convertible(s, from, to) {
			continue
		}
		typed, _ := s.New(from)
		if err := json.Unmarshal(text, typed); err != nil {
			return nil, err
		}
		return convertTyped(s, typed, to)
	}
	u.SetGroupVersionKind(to)
	if err := h.checkFits(&u); err != nil {
		return nil, fmt.Errorf("%s cannot hold this object of %s: %w; give WithScheme a scheme with conversion functions", to.Version, from.Version, err)
	}
	return &u, nil
}

// checkFits fails if the schema or the Go type of u's version lacks some of its content.
func (h schemeWebhook) checkFits(u *unstructured.Unstructured) error {
	unknown, err := h.schemas.prune(u)
	if len(unknown) > 0 {
		return fmt.Errorf("it has no %s", strings.Join(unknown, ", "))
	}
	for _, s := range h.schemes {
		if typed, unknownKind := s.New(u.GroupVersionKind()); err == nil && unknownKind == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(u.Object, typed, true)
		}
	}
	return err
}

func convertible(s *runtime.Scheme, from, to schema.GroupVersionKind) bool {
	empty, err := s.New(from)
	if err != nil || !s.Recognizes(to) {
		return false
	}
	_, err = convertTyped(s, empty, to)
	return err == nil || !strings.Contains(err.Error(), "unknown conversion") // apimachinery has no type for that error
}

// convertTyped goes by way of the kind's hub, if it has one: an internal version, or a type with controller-runtime's method Hub.
func convertTyped(s *runtime.Scheme, obj runtime.Object, to schema.GroupVersionKind) (_ runtime.Object, err error) {
	defer errs.Recover(&err, "a conversion function")
	for _, kind := range []schema.GroupVersionKind{hubOf(s, to), to} {
		next, err := s.New(kind)
		if err == nil && reflect.TypeOf(next) != reflect.TypeOf(obj) {
			err, obj = convertInto(s, obj, next), next
		}
		if err != nil {
			return nil, err
		}
	}
	return withKind(obj, to), nil
}

type hub interface{ Hub() }

func hubOf(s *runtime.Scheme, fallback schema.GroupVersionKind) schema.GroupVersionKind {
	for kind, goType := range s.AllKnownTypes() {
		isHub := kind.Version == runtime.APIVersionInternal || reflect.PointerTo(goType).Implements(reflect.TypeFor[hub]())
		if kind.GroupKind() == fallback.GroupKind() && isHub {
			return kind
		}
	}
	return fallback
}

// convertInto calls controller-runtime's methods by name, as the fake does not import it.
func convertInto(s *runtime.Scheme, from, to runtime.Object) error {
	method, argument := reflect.ValueOf(from).MethodByName("ConvertTo"), to
	if _, isHub := from.(hub); isHub {
		method, argument = reflect.ValueOf(to).MethodByName("ConvertFrom"), from
	}
	if _, isHub := argument.(hub); !isHub || !method.IsValid() {
		return s.Convert(from, to, nil)
	}
	err, _ := reflect.TypeAssert[error](method.Call([]reflect.Value{reflect.ValueOf(argument)})[0])
	return err
}
