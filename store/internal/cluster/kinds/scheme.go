package kinds

import (
	"fmt"
	"reflect"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/logbook/logbook/store/internal/kube/builtin"
)

// Scheme has the built-in kinds. It is not client-go's own, which programs add to.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	s := builtin.NewScheme()
	metav1.AddToGroupVersion(s, schema.GroupVersion{Version: "v1"})
	utilruntime.Must(s.AddConversionFunc(&policyv1beta1.Eviction{}, &policyv1.Eviction{}, func(from, to any, _ conversion.Scope) error {
		*to.(*policyv1.Eviction) = policyv1.Eviction(*from.(*policyv1beta1.Eviction))
		return nil
	}))

	addDefaults(s, defaultSecret)
	addDefaults(s, defaultNamespace)
	// There are no users.
	addDefaults(s, func(r *authenticationv1.TokenReview) {
		r.Status.Authenticated, r.Status.Error = false, "invalid bearer token"
	})
	addDefaults(s, func(r *authorizationv1.SubjectAccessReview) { r.Status.Allowed = true })
	addDefaults(s, func(r *authorizationv1.SelfSubjectAccessReview) { r.Status.Allowed = true })
	addDefaults(s, func(r *authorizationv1.LocalSubjectAccessReview) { r.Status.Allowed = true })
	return s
})

// Codecs are those of [Scheme].
var Codecs = sync.OnceValue(func() serializer.CodecFactory { return serializer.NewCodecFactory(Scheme()) })

func addDefaults[T runtime.Object](s *runtime.Scheme, fill func(T)) {
	var none T
	s.AddTypeDefaultingFunc(none, func(obj any) { fill(obj.(T)) })
}

func defaultSecret(secret *corev1.Secret) {
	if secret.Type == "" {
		secret.Type = corev1.SecretTypeOpaque
	}
	if secret.Data == nil && len(secret.StringData) > 0 {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func defaultNamespace(namespace *corev1.Namespace) {
	if namespace.Name != "" {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	}
	if namespace.Status.Phase == "" {
		namespace.Status.Phase = corev1.NamespaceActive
	}
}

// convertor adds to a scheme's convertor the fields of one kind.
type convertor struct {
	runtime.ObjectConvertor
	selectable fields.Set
}

func (c convertor) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	if !c.selectable.Has(label) {
		return "", "", fmt.Errorf("field label not supported: %s", label)
	}
	return label, value, nil
}

// Edit lets change alter obj, of whatever Go type, as unstructured content.
func Edit(obj runtime.Object, change func(*unstructured.Unstructured) error) error {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return change(u)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return err
	}
	u := &unstructured.Unstructured{Object: content}
	if err := change(u); err != nil {
		return err
	}
	reflect.ValueOf(obj).Elem().SetZero()
	return runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, obj)
}
