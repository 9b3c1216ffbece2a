//go:build kubernetes

package integration

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"
)

// sample is a valid object of a kind. Its parts are in YAML.
type sample struct {
	Name   string // "one" if empty
	Object string // without the metadata
	Change string // a patch that a real server allows, of something other than the metadata
	Status string
	Fields []string // what a selector can name, and so is tried on each kind
}

// unserved is what a real server lists and the fake does not have. docs/testing.md names each.
var unserved = []string{
	"apiservices", "apiservices/status", "bindings", "nodes/proxy", "pods/attach", "pods/exec", "pods/log", "pods/portforward", "pods/proxy",
	"serviceaccounts/token", "services/proxy",
}

func compareKinds(t *testing.T, realServer, fakeServer *rest.Config) {
	probeEachKind(t, realServer, fakeServer, unserved, probe.all)
}

// probeEachKind compares the discovery of each resource of the real server, and probes those that it stores.
func probeEachKind(t *testing.T, realServer, fakeServer *rest.Config, unserved []string, run func(_ probe, fields []string)) {
	var samples map[string]sample
	text := certificates().Replace(string(must(os.ReadFile("testdata/kinds.yaml"))))
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &samples))
	fields := []string{"metadata.name", "metadata.namespace"}
	for _, s := range samples {
		fields = append(fields, s.Fields...)
	}

	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(realServer).ServerGroupsAndResources()
	require.NoError(t, err)
	for _, list := range lists {
		root := "/apis/" + list.GroupVersion
		if list.GroupVersion == "v1" {
			root = "/api/v1"
		}
		for _, r := range list.APIResources {
			if slices.Contains(unserved, r.Name) || r.Name == "componentstatuses" || strings.Contains(list.GroupVersion, "example.") {
				continue
			}
			t.Run(list.GroupVersion+"/"+r.Name, func(t *testing.T) {
				compare(t, realServer, fakeServer, func(tr *transcript) {
					discover(tr, root, r.Name)
					if slices.Contains(r.Verbs, "watch") {
						s, found := samples[list.GroupVersion+"/"+r.Name]
						require.True(t, found, "it needs a sample")
						run(probe{tr, s, list.GroupVersion, root, r}, fields)
					}
				})
			})
		}
	}
}

// certificates fills in what the samples need of them.
func certificates() *strings.Replacer {
	_, key, _ := ed25519.GenerateKey(nil)
	request := must(cert.MakeCSR(key, &pkix.Name{CommonName: "test"}, nil, nil))
	block, _ := pem.Decode(request)
	authority := must(cert.EncodeCertificates(must(cert.NewSelfSignedCACert(cert.Config{CommonName: "test"}, key))))
	encode := base64.StdEncoding.EncodeToString
	return strings.NewReplacer("$csr", encode(request), "$pkcs10", encode(block.Bytes), "$authority", strconv.Quote(string(authority)))
}

func discover(tr *transcript, root, name string) {
	var list metav1.APIResourceList
	must(0, json.Unmarshal([]byte(tr.setUp("GET", root, "").text()), &list))
	for _, r := range list.APIResources {
		r.StorageVersionHash = ""
		if r.Name == name {
			tr.record("%s", must(json.Marshal(r)))
		}
	}
}

// probe finds out the traits of a kind.
type probe struct {
	*transcript
	sample
	apiVersion, root string
	resource         metav1.APIResource
}

func (p probe) collection() string {
	if p.resource.Namespaced {
		return p.root + "/namespaces/$ns/" + p.resource.Name
	}
	return p.root + "/" + p.resource.Name
}

func (p probe) object(metadata string) string {
	return fmt.Sprintf("{metadata: {%s}, apiVersion: %s, kind: %s, %s}", metadata, p.apiVersion, p.resource.Kind, p.Object)
}

func (p probe) all(fields []string) {
	name := cmp.Or(p.Name, "one")
	path := p.collection() + "/" + name
	for _, other := range []string{"Upper", "with.dot", "with:colon", strings.Repeat("a", 64)} {
		p.recordFields("POST", p.collection()+"?dryRun=All", p.object("name: '"+other+"'"))
	}
	p.recordFields("POST", p.collection()+"?dryRun=All", p.object("name: "+name+", finalizers: [bare]"))
	p.recordFields("PUT", path+"?dryRun=All", p.object("name: "+name))
	if p.Status != "" {
		p.recordFields("POST", p.collection()+"?dryRun=All", strings.Replace(p.object("name: "+name), "{", "{status: "+p.Status+", ", 1), p.statusField())
	}

	p.record("generation %d", p.setUp("POST", p.collection(), p.object("name: "+name)).GetGeneration())
	p.recordFields("PUT", path+"?dryRun=All", p.object("name: "+name))
	for _, change := range []string{"metadata: {labels: {a: b}}", "metadata: {annotations: {a: b}}", p.Change} {
		p.record("%s: generation %d", change, p.setUp("MERGE", path, "{"+change+"}").GetGeneration())
	}
	if p.Status != "" {
		for _, target := range []string{path, path + "/status"} {
			p.recordFields("MERGE", target, "{status: "+p.Status+"}", p.statusField(), "metadata.generation")
		}
		p.recordFields("MERGE", path+"/status", "{metadata: {labels: {a: c}, annotations: {a: c}}}", "metadata.labels.a", "metadata.annotations.a")
	}
	p.record("selects by %s", slices.DeleteFunc(slices.Sorted(slices.Values(fields)), func(field string) bool {
		return !exists(p.send("GET", p.collection()+"?fieldSelector="+field+"%3Dx", ""))
	}))
	p.recordFields("DELETE", path, "", "kind", "metadata.finalizers")
}

// statusField returns the path of the first field that the sample's status sets.
func (p probe) statusField() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(p.Status, "{"), ":")
	return "status." + name
}
