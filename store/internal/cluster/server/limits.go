package server

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/logbook/logbook/store/internal/kube/patchcopy"
	"github.com/logbook/logbook/store/internal/kube/selectors"
)

// The limits of kube-apiserver. Its handlers apply that on operations, and kinds.MaxBodyBytes.
const (
	maxHeaderBytes     = 1 << 20 // the URL included
	maxPatchCopyBytes  = 3 << 20
	maxPatchOperations = 10_000
)

// checkLimits refuses a request that is too large, or that the handlers would be slow to refuse.
func checkLimits(req *http.Request, info *request.RequestInfo) error {
	if size := headerBytes(req); size > maxHeaderBytes {
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusRequestHeaderFieldsTooLarge,
			Message: fmt.Sprintf("the URL and the headers take %d bytes, and the limit is %d", size, maxHeaderBytes),
		}}
	}
	if info.Verb == "list" || info.Verb == "watch" || info.Verb == "deletecollection" {
		return checkLabelSelector(req)
	}
	return nil
}

func headerBytes(req *http.Request) int {
	size := len(req.URL.Path) + len(req.URL.RawQuery)
	for name, values := range req.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size
}

// checkLabelSelector stops at the first bad value of a long selector. Upstream describes
// them all, at a cost that grows with the square of their number. A short selector
// is left to upstream, so that the error has kube-apiserver's words.
func checkLabelSelector(req *http.Request) error {
	const short = 256
	if len(req.URL.RawQuery) <= short {
		return nil
	}
	selector := req.URL.Query().Get("labelSelector")
	if len(selector) <= short {
		return nil
	}
	_, err := selectors.ParseLabels(selector)
	return err
}

// withoutLabelSelector returns a shallow copy of req.
func withoutLabelSelector(req *http.Request) *http.Request {
	copied, target, query := *req, *req.URL, req.URL.Query()
	query.Del("labelSelector")
	target.RawQuery = query.Encode()
	copied.URL = &target
	return &copied
}

// patchHandler is upstream's, with a limit on what a JSON patch may copy. kube-apiserver
// sets that limit in a variable of the whole process, which is not ours to change.
func (e endpoint) patchHandler(scope *handlers.RequestScope) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var patcher rest.Patcher = e
		if contentType, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";"); types.PatchType(contentType) == types.JSONPatchType {
			var body bytes.Buffer // the handler reads it whole before it calls Update
			req.Body = io.NopCloser(io.TeeReader(req.Body, &body))
			patcher = copyLimitedPatcher{e, &body}
		}
		handlers.PatchResource(patcher, scope, admitter{e.mount}, e.PatchTypes)(w, req)
	})
}

type copyLimitedPatcher struct {
	endpoint
	body *bytes.Buffer
}

func (p copyLimitedPatcher) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo,
	validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, forceCreate bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	// The handler refuses a patch that is malformed or too long before it copies anything.
	if patch, err := jsonpatch.DecodePatch(p.body.Bytes()); err == nil && len(patch) <= maxPatchOperations {
		update = copyLimitedUpdate{update, patch, p.endpoint}
	}
	return p.endpoint.Update(ctx, name, update, validateCreate, validateUpdate, forceCreate, options)
}

type copyLimitedUpdate struct {
	rest.UpdatedObjectInfo
	patch jsonpatch.Patch
	to    endpoint
}

func (u copyLimitedUpdate) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	if exists := old.(metav1.Object).GetUID() != ""; exists && patchcopy.HasCopy(u.patch) {
		scope := u.to.Endpoints[u.to.subresource].Scope
		text, _ := runtime.SerializerInfoForMediaType(scope.Serializer.SupportedMediaTypes(), runtime.ContentTypeJSON)
		document, err := runtime.Encode(scope.Serializer.EncoderForVersion(text.Serializer, scope.Kind.GroupVersion()), old)
		if err != nil {
			return nil, err
		}
		if patchcopy.Exceeds(u.patch, document, maxPatchCopyBytes) {
			const includeCause = true // kube-apiserver gives the same code and message, but no cause
			cause := fmt.Sprintf("the copy operations of the JSON patch add more than %d bytes", maxPatchCopyBytes)
			return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", cause, 0, includeCause)
		}
	}
	return u.UpdatedObjectInfo.UpdatedObject(ctx, old)
}
