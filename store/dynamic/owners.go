package dynamic

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// ownership is who owns, or once owned, whom.
type ownership struct {
	// From the ownerReferences of each version of the stored objects. An object
	// with no owner has an entry too.
	byUID  map[types.UID][]owner
	byName map[subjectName][]owner
	// From the Events of controllers, which give no UID.
	reported map[subjectName][]owner
}

type owner struct {
	subject
	apiVersion string
}

func newOwnership() *ownership {
	return &ownership{byUID: map[types.UID][]owner{}, byName: map[subjectName][]owner{}, reported: map[subjectName][]owner{}}
}

func withOwner(owners []owner, o owner) []owner {
	if slices.Contains(owners, o) {
		return owners
	}
	return append(owners, o)
}

func (o *ownership) addObject(obj *unstructured.Unstructured) {
	s := subjectOfObject(obj)
	byUID, byName := o.byUID[s.uid], o.byName[s.subjectName]
	for _, ref := range obj.GetOwnerReferences() {
		byUID, byName = withOwner(byUID, ownerIn(s, ref)), withOwner(byName, ownerIn(s, ref))
	}
	o.byName[s.subjectName] = byName
	if s.uid != "" {
		o.byUID[s.uid] = byUID
	}
}

func ownerIn(child subject, ref metav1.OwnerReference) owner {
	return owner{subject{subjectName{child.source, child.namespace, ref.Kind, ref.Name}, ref.UID}, ref.APIVersion}
}

// childNotes are the notes in which Kubernetes' controllers name what they manage,
// by the kind of the Event's subject. They are all that an archive of Events knows of owners.
var childNotes = map[string]struct {
	kind string
	note *regexp.Regexp
}{
	"Deployment":            {"ReplicaSet", regexp.MustCompile(`Scaled (?:up|down) replica set (\S+) `)},
	"ReplicaSet":            {"Pod", podNote},
	"ReplicationController": {"Pod", podNote},
	"DaemonSet":             {"Pod", podNote},
	"Job":                   {"Pod", podNote},
	"StatefulSet":           {"Pod", regexp.MustCompile(`(?i:create|delete) Pod (\S+) in StatefulSet \S+ successful$`)},
	"CronJob":               {"Job", regexp.MustCompile(`(?:Created|Deleted) job (\S+)$`)},
}

var podNote = regexp.MustCompile(`(?:Created|Deleted) pod: (\S+)$`)

func (o *ownership) addEvent(e *corev1.Event) {
	children, isController := childNotes[e.InvolvedObject.Kind]
	if !isController || !slices.Contains([]string{"ScalingReplicaSet", "SuccessfulCreate", "SuccessfulDelete"}, e.Reason) {
		return
	}
	if match := children.note.FindStringSubmatch(e.Message); match != nil {
		parent := owner{subjectOfEvent(e), e.InvolvedObject.APIVersion}
		child := subjectName{parent.source, parent.namespace, children.kind, match[1]}
		o.reported[child] = withOwner(o.reported[child], parent)
	}
}

// ownersOf goes by name only where the UID cannot tell, as a name may have been used again.
func (o *ownership) ownersOf(s subject) []owner {
	if s.uid == "" {
		return slices.Concat(o.byName[s.subjectName], o.reported[s.subjectName])
	}
	if owners, isStored := o.byUID[s.uid]; isStored {
		return owners
	}
	return o.reported[s.subjectName]
}

// chain returns the owners from the target down to s, without s. It is nil if the target does not own s.
func (o *ownership) chain(from target, s subject) []subject {
	childOf := map[subject]subject{s: s}
	for queue := []subject{s}; len(queue) > 0; queue = queue[1:] {
		for _, next := range o.ownersOf(queue[0]) {
			if from.is(next.apiVersion, next.kind, next.name) {
				chain := []subject{next.subject}
				for link := queue[0]; link != s; link = childOf[link] {
					chain = append(chain, link)
				}
				return chain
			}
			if _, seen := childOf[next.subject]; !seen {
				childOf[next.subject], queue = queue[0], append(queue, next.subject)
			}
		}
	}
	return nil
}
