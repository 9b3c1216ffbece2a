package fake

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

// Request is a request that a client made. Its fields mean what those of [Match] do.
type Request struct {
	Verb, Group, Version, Resource string
	Namespace, Name                string
	UserAgent                      string

	// Query has the options, such as labelSelector and dryRun.
	Query url.Values
	// Body is the object, the patch or the options of a deletion. Protobuf is turned into JSON.
	Body      []byte
	PatchType types.PatchType
	// Code is the status of the response; 0 if there has been none.
	Code int
}

// String is like "update pods/status default/web".
func (r Request) String() string {
	return strings.TrimSpace(r.Verb + " " + r.Resource + " " + strings.Trim(r.Namespace+"/"+r.Name, "/"))
}

// Requests returns those that match, in the order they came. The cluster
// remembers the last 64 MiB of them.
func (c *Cluster) Requests(match Match) (requests []Request) {
	c.checkMatch(match)
	c.requestLog.mu.Lock()
	all := slices.Clone(c.requestLog.requests)
	c.requestLog.mu.Unlock()

	for _, logged := range all {
		if match.matches(logged) {
			requests = append(requests, logged.decode())
		}
	}
	return requests
}

// ClearRequests forgets the requests so far, such as those that set a test up.
func (c *Cluster) ClearRequests() {
	c.requestLog.mu.Lock()
	defer c.requestLog.mu.Unlock()
	c.requestLog.requests, c.requestLog.bytes = nil, 0
}

type requestLog struct {
	mu       sync.Mutex
	requests []*loggedRequest
	bytes    int
}

// loggedRequest is a request as received. Most are never looked at, so it is decoded on demand.
type loggedRequest struct {
	info                          *request.RequestInfo
	userAgent, contentType, query string
	body                          []byte
	code                          atomic.Int32
}

func (r *requestLog) add(req *http.Request, info *request.RequestInfo, body []byte) *loggedRequest {
	const maxBytes = 64 << 20
	logged := &loggedRequest{info: info, userAgent: req.UserAgent(), contentType: req.Header.Get("Content-Type"), query: req.URL.RawQuery, body: body}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, logged)
	r.bytes += logged.size()
	for r.bytes > maxBytes {
		r.bytes -= r.requests[0].size()
		r.requests[0] = nil
		r.requests = r.requests[1:]
	}
	return logged
}

func (l *loggedRequest) size() int {
	const overhead = 512
	return overhead + len(l.query) + cap(l.body)
}

func (l *loggedRequest) resource() string {
	if l.info.Subresource == "" {
		return l.info.Resource
	}
	return l.info.Resource + "/" + l.info.Subresource
}

// name is in the body of a creation, and in the path of any other request.
func (l *loggedRequest) name() string {
	if l.info.Name != "" || l.info.Verb != "create" {
		return l.info.Name
	}
	var created metav1.PartialObjectMetadata
	_ = json.Unmarshal(l.bodyAsJSON(), &created) // the server refuses a bad body
	return created.Name
}

func (l *loggedRequest) bodyAsJSON() []byte {
	if l.contentType != runtime.ContentTypeProtobuf {
		return bytes.Clone(l.body)
	}
	if obj, _, err := kinds.Codecs().UniversalDeserializer().Decode(l.body, nil, nil); err == nil {
		if text, err := json.Marshal(obj); err == nil {
			return text
		}
	}
	return bytes.Clone(l.body)
}

func (l *loggedRequest) decode() Request {
	r := Request{
		Verb: l.info.Verb, Group: l.info.APIGroup, Version: l.info.APIVersion, Resource: l.resource(),
		Namespace: server.NamespaceOf(l.info), Name: l.name(), UserAgent: l.userAgent, Body: l.bodyAsJSON(), Code: int(l.code.Load()),
	}
	r.Query, _ = url.ParseQuery(l.query) // like the server, skip malformed parameters
	if r.Verb == "patch" {
		r.PatchType = types.PatchType(l.contentType)
	}
	return r
}
