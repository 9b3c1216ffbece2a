package server

import (
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/logbook/logbook/store/fake/internal/kinds"
)

var parser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Parse tells what a request asks for.
func Parse(req *http.Request) (*request.RequestInfo, error) {
	if checkLabelSelector(req) != nil { // the parser would be slow on it; Handler refuses it
		req = withoutLabelSelector(req)
	}
	info, err := parser.NewRequestInfo(req)
	if err == nil && info.APIGroup == "" && info.Resource == "namespaces" {
		info.Namespace = "" // it is the Name too
	}
	return info, err
}

// ErrorHandler answers each request with err.
func ErrorHandler(err error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		responsewriters.ErrorNegotiated(asStatus(err), kinds.Codecs(), schema.GroupVersion{Version: "v1"}, w, req)
	})
}

var errNoSuchPath = apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)

// Handler returns what serves one request.
func (s *Server) Handler(info *request.RequestInfo) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				ErrorHandler(s.reportPanic(cause)).ServeHTTP(w, req)
			}
		}()
		ctx := request.WithReceivedTimestamp(request.WithRequestInfo(req.Context(), info), time.Now())
		ctx = warning.WithWarningRecorder(audit.WithAuditContext(ctx), warnings(w.Header()))
		s.route(req, info).ServeHTTP(w, req.WithContext(ctx))
	})
}

func (s *Server) route(req *http.Request, info *request.RequestInfo) http.Handler {
	if err := checkLimits(req, info); err != nil {
		return ErrorHandler(err)
	}
	if !info.IsResourceRequest {
		return s.discovery(info.Path)
	}
	k := s.kindAt(schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource})
	if k == nil || k.Unserved {
		return ErrorHandler(errNoSuchPath)
	}
	if err := checkRoute(k, info); err != nil {
		return ErrorHandler(err)
	}
	m, err := s.mount(k)
	if err != nil {
		return ErrorHandler(err)
	}
	return m.handler(info)
}

func checkRoute(k *kinds.Kind, info *request.RequestInfo) error {
	verbs := k.Verbs
	if info.Subresource != "" {
		i := slices.IndexFunc(k.Subresources, func(sub metav1.APIResource) bool { return sub.Name == info.Subresource })
		if i < 0 {
			return errNoSuchPath
		}
		verbs = k.Subresources[i].Verbs
	}
	hasName, reads := len(info.Parts) > 1, info.Verb == "list" || info.Verb == "watch"
	lacksNamespace := k.Namespaced && info.Namespace == ""
	switch {
	case len(info.Parts) > 3, !k.Namespaced && info.Namespace != "", lacksNamespace && hasName:
		return errNoSuchPath
	case !slices.Contains(verbs, info.Verb), lacksNamespace && !reads,
		info.Verb == "create" && hasName && info.Subresource == "", (info.Verb == "update" || info.Verb == "patch") && !hasName:
		return apierrors.NewMethodNotSupported(k.Resource().GroupResource(), info.Verb)
	}
	return nil
}

// handler must be called for each request, as upstream's handlers alter what they capture.
func (m *mount) handler(info *request.RequestInfo) http.Handler {
	const watchTimeout = 10 * 365 * 24 * time.Hour // for a client that sets none; 0 would end it at once
	scope, admit := m.scope(info.Subresource), admitter{m}
	e := endpoint{m, info.Subresource}
	switch info.Verb {
	case "get":
		return handlers.GetResource(e, scope)
	case "list", "watch":
		return handlers.ListResource(e, e, scope, info.Verb == "watch", watchTimeout)
	case "create":
		if info.Subresource != "" {
			return handlers.CreateNamedResource(podSubresource{e}, scope, admit)
		}
		return handlers.CreateResource(e, scope, admit)
	case "update":
		return handlers.UpdateResource(e, scope, admit)
	case "patch":
		return e.patchHandler(scope)
	case "delete":
		return handlers.DeleteResource(e, true, scope, admit)
	default:
		return handlers.DeleteCollection(e, true, scope, admit)
	}
}

func (m *mount) scope(subresource string) *handlers.RequestScope {
	if m.extraField == nil {
		return m.Endpoints[subresource].Scope
	}
	scope := *m.Endpoints[subresource].Scope
	scope.Convertor = extraFieldConvertor{scope.Convertor, m.extraField}
	return &scope
}

type extraFieldConvertor struct {
	runtime.ObjectConvertor
	has func(string) bool
}

func (c extraFieldConvertor) ConvertFieldLabel(kind schema.GroupVersionKind, label, value string) (string, string, error) {
	if c.has(label) {
		return label, value, nil
	}
	return c.ObjectConvertor.ConvertFieldLabel(kind, label, value)
}

type warnings http.Header

func (w warnings) AddWarning(agent, text string) {
	const persistent = 299
	if header, err := utilnet.NewWarningHeader(persistent, agent, text); err == nil && !slices.Contains(w["Warning"], header) {
		w["Warning"] = append(w["Warning"], header)
	}
}
