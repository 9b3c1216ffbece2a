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

	"github.com/logbook/logbook/store/fake/internal/kinds"
)

// Request is one that a client made. Its fields mean what those of [Match] do.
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
	c.check(match)
	c.record.mu.Lock()
	exchanges := slices.Clone(c.record.exchanges)
	c.record.mu.Unlock()

	for _, x := range exchanges {
		if match.picks(x) {
			requests = append(requests, x.request())
		}
	}
	return requests
}

// ClearRequests forgets the requests so far, such as those that set a test up.
func (c *Cluster) ClearRequests() {
	c.record.mu.Lock()
	defer c.record.mu.Unlock()
	c.record.exchanges, c.record.bytes = nil, 0
}

type record struct {
	mu        sync.Mutex
	exchanges []*exchange
	bytes     int
}

// exchange is a request as it came. Most are never looked at, so nothing is decoded yet.
type exchange struct {
	info                          *request.RequestInfo
	userAgent, contentType, query string
	body                          []byte
	code                          atomic.Int32
}

func (r *record) begin(req *http.Request, info *request.RequestInfo, body []byte) *exchange {
	const mostBytes = 64 << 20
	x := &exchange{info: info, userAgent: req.UserAgent(), contentType: req.Header.Get("Content-Type"), query: req.URL.RawQuery, body: body}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.exchanges = append(r.exchanges, x)
	for r.bytes += x.size(); r.bytes > mostBytes; r.exchanges = r.exchanges[1:] {
		r.bytes -= r.exchanges[0].size()
		r.exchanges[0] = nil
	}
	return x
}

func (x *exchange) size() int {
	const overhead = 512
	return overhead + len(x.query) + cap(x.body)
}

func (x *exchange) resource() string {
	if x.info.Subresource == "" {
		return x.info.Resource
	}
	return x.info.Resource + "/" + x.info.Subresource
}

// name is in the body of a creation, and in the path of any other request.
func (x *exchange) name() string {
	if x.info.Name != "" || x.info.Verb != "create" {
		return x.info.Name
	}
	var created metav1.PartialObjectMetadata
	_ = json.Unmarshal(x.text(), &created) // the server refuses a bad body
	return created.Name
}

func (x *exchange) text() []byte {
	if x.contentType != runtime.ContentTypeProtobuf {
		return bytes.Clone(x.body)
	}
	if obj, _, err := kinds.Codecs().UniversalDeserializer().Decode(x.body, nil, nil); err == nil {
		if text, err := json.Marshal(obj); err == nil {
			return text
		}
	}
	return bytes.Clone(x.body)
}

func (x *exchange) request() Request {
	r := Request{
		Verb: x.info.Verb, Group: x.info.APIGroup, Version: x.info.APIVersion, Resource: x.resource(),
		Namespace: x.info.Namespace, Name: x.name(), UserAgent: x.userAgent, Body: x.text(), Code: int(x.code.Load()),
	}
	r.Query, _ = url.ParseQuery(x.query) // which gives the part that the server reads too
	if r.Verb == "patch" {
		r.PatchType = types.PatchType(x.contentType)
	}
	return r
}
