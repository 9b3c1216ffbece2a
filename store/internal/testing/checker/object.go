package checker

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/rv"
)

// The keys are few, so that clients collide, and the TTL is short, so that it races with them.
const (
	keyCount          = 8
	namesPerNamespace = 4
	ttl               = 2 * time.Millisecond
	colorLabel        = "color"
)

// key numbers the objects in the order of a list.
type key int

func (k key) namespace() string { return fmt.Sprint("ns", int(k)/namesPerNamespace) }
func (k key) name() string      { return fmt.Sprint("name", int(k)%namesPerNamespace) }
func (k key) String() string    { return k.namespace() + "/" + k.name() }

// value is the content of an object. No two writes have the same.
type value int64

func (v value) color() string { return [...]string{"light", "dark"}[v%2] }
func (v value) expires() bool { return v%3 == 0 }

// object is one version of a key. With no revision and no value, the key is absent.
type object struct {
	key   key
	rev   int64
	value value
}

func (o object) exists() bool { return o.value != 0 }

func (o object) String() string {
	if !o.exists() {
		return fmt.Sprintf("%v absent", o.key)
	}
	return fmt.Sprintf("%v=%d@%d", o.key, o.value, o.rev)
}

func (o object) configMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       o.key.namespace(),
			Name:            o.key.name(),
			ResourceVersion: version(o.rev),
			Labels:          map[string]string{colorLabel: o.value.color()},
		},
		Data: map[string]string{"key": fmt.Sprint(int(o.key)), "value": fmt.Sprint(o.value)},
	}
}

// objectOf gives what it cannot read an impossible value, which nothing will match.
func objectOf(m *corev1.ConfigMap) object {
	k, keyErr := strconv.Atoi(m.Data["key"])
	v, valueErr := strconv.ParseInt(m.Data["value"], 10, 64)
	if keyErr != nil || valueErr != nil || k < 0 || k >= keyCount || key(k).String() != m.Namespace+"/"+m.Name {
		k, v = 0, 1<<62
	}
	return object{key(k), revision(m.ResourceVersion), value(v)}
}

func version(rev int64) string {
	return rv.FromRevision(rev).String()
}

// revision is 0, which nothing will match, for a malformed version.
func revision(version string) int64 {
	parsed, _ := rv.Parse(version)
	return parsed.Revision()
}

// event is a change or a bookmark. A deletion has the last value, at the new revision.
type event struct {
	kind watch.EventType
	object
}

func (e event) String() string {
	if e.kind == watch.Bookmark {
		return fmt.Sprintf("%s @%d", e.kind, e.rev)
	}
	return fmt.Sprintf("%s %v", e.kind, e.object)
}

// filter is what a list or a watch selects. An empty field selects everything.
type filter struct {
	namespace, name, color string
}

// filters has one of each way in which a watcher is woken.
var filters = []filter{{}, {namespace: "ns0"}, {name: "name1"}, {namespace: "ns1", name: "name2"}, {color: "dark"}}

func (f filter) selects(o object) bool {
	allows := func(want, got string) bool { return want == "" || want == got }
	return o.exists() && allows(f.namespace, o.key.namespace()) && allows(f.name, o.key.name()) && allows(f.color, o.value.color())
}

func (f filter) options() (opts metav1.ListOptions) {
	if f.name != "" {
		opts.FieldSelector = "metadata.name=" + f.name
	}
	if f.color != "" {
		opts.LabelSelector = colorLabel + "=" + f.color
	}
	return opts
}
