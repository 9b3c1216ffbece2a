package server

import (
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

var parser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Parse tells what a request asks for.
func Parse(req *http.Request) (*request.RequestInfo, error) {
	if checkLabelSelector(req) != nil { // the parser would be slow on it; Handler refuses it
		req = withoutLabelSelector(req)
	}
	return parser.NewRequestInfo(req)
}

// NamespaceOf returns none for a request for a namespace, whose name upstream gives as its namespace too.
func NamespaceOf(info *request.RequestInfo) string {
	if info.APIGroup == "" && info.Resource == "namespaces" {
		return ""
	}
	return info.Namespace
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
		ctx = warning.WithWarningRecorder(audit.WithAuditContext(ctx), &warnings{header: w.Header()})
		s.handler.ServeHTTP(w, req.WithContext(ctx))
	})
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	info, _ := request.RequestInfoFrom(req.Context())
	s.route(req, info).ServeHTTP(w, req)
}

func (s *Server) route(req *http.Request, info *request.RequestInfo) http.Handler {
	if err := checkLimits(req, info); err != nil {
		return ErrorHandler(err)
	}
	if !info.IsResourceRequest {
		return s.discovery(req)
	}
	k := s.KindAt(schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource})
	if k == nil || k.Unserved {
		return ErrorHandler(errNoSuchPath)
	}
	if err := checkRoute(k, info); err != nil {
		return ErrorHandler(err)
	}
	m, err := s.mount(k)
	if errors.Is(err, errStaleKind) {
		return s.route(req, info)
	}
	if err != nil {
		return ErrorHandler(err)
	}
	warning.AddWarning(req.Context(), "", k.Warning)
	return m.handler(info)
}

func checkRoute(k *kinds.Kind, info *request.RequestInfo) error {
	target, found := k.Endpoint(info.Subresource)
	if !found {
		return errNoSuchPath
	}
	if slices.Contains([]string{"attach", "exec", "log", "portforward", "proxy"}, info.Subresource) {
		return apierrors.NewServiceUnavailable("a test cluster has no kubelet and no network, and so cannot serve " + info.Subresource)
	}
	hasName, reads := len(info.Parts) > 1, info.Verb == "list" || info.Verb == "watch"
	lacksNamespace := k.Namespaced && info.Namespace == ""
	switch {
	case len(info.Parts) > 3, !k.Namespaced && NamespaceOf(info) != "", lacksNamespace && hasName:
		return errNoSuchPath
	case !slices.Contains(target.Verbs, info.Verb), lacksNamespace && !reads,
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
			return handlers.CreateNamedResource(action{e}, scope, admit)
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

// warnings go to the response's header. Validating webhooks add theirs concurrently.
type warnings struct {
	mu     sync.Mutex
	header http.Header
}

func (w *warnings) AddWarning(agent, text string) {
	const persistent = 299
	w.mu.Lock()
	defer w.mu.Unlock()
	if value, err := utilnet.NewWarningHeader(persistent, agent, text); err == nil && text != "" && !slices.Contains(w.header.Values("Warning"), value) {
		w.header.Add("Warning", value)
	}
}
