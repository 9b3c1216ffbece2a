package dynamic_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/dynamic"
)

const gadgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget, shortNames: [gd], categories: [toys]}
  versions:
  - name: v1
    served: true
    storage: true
    selectableFields: [{jsonPath: .spec.size}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              lit: {type: boolean}
              tags: {type: object, additionalProperties: {type: string}}
              parts: {type: array, items: {type: string}}
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

const gadgets = `
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}, spec: {size: 0, lit: true, tags: {a.b/c: d}, extra: {deep: 1}}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: plain}}
`

const selectable = gadgetDefinition + "---" + gadgets + `---
{apiVersion: v1, kind: Event, metadata: {name: old}, source: {component: kubelet}, reportingComponent: other, involvedObject: {kind: Pod}}
---
{apiVersion: v1, kind: Event, metadata: {name: new}, reportingComponent: kubelet}
---
{apiVersion: v1, kind: Event, metadata: {name: nobody}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bound, labels: {app.kubernetes.io/name: web}}, spec: {nodeName: n1, affinity: {}, fromTheFuture: x}}
---
{apiVersion: v1, kind: Pod, metadata: {name: pending}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: done}, status: {succeeded: 2}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: idle}}
---
{apiVersion: example.com/v1, kind: Doodad, metadata: {name: d, namespace: default}, spec: {color: red}}
`

func selecting(line string) dynamic.Query {
	resources, selector, _ := strings.Cut(line, " ")
	return dynamic.Query{Resources: strings.Split(resources, ","), FieldSelector: selector}
}

func TestFieldSelectors(t *testing.T) {
	db := open(t)
	load(t, db, selectable)
	for line, want := range map[string]string{
		"events source=kubelet":            "new old",
		"events source!=kubelet":           "nobody",
		"events source=other":              "",
		"events reportingComponent=other":  "old",
		"events source.component=kubelet":  "old",
		"events involvedObject.kind=Pod":   "old",
		"jobs status.successful=2":         "done",
		"jobs status.successful=0":         "idle",
		"jobs status.succeeded=":           "idle",
		"pods spec.host=n1":                "bound",
		"pods spec.nodeName=":              "pending",
		"pods spec.nodeName=false":         "",
		"pods spec.hostNetwork=false":      "bound pending",
		"pods spec.hostNetwork=":           "",
		"pods spec.affinity!=":             "bound",
		"pods spec.fromTheFuture=x":        "bound",
		"pods metadata.deletionTimestamp=": "bound pending",
		"pods,jobs spec.nodeName=n1":       "bound",
		"gd spec.size=0":                   "g",
		"gd spec.size=":                    "plain",
		"gd spec.lit=false":                "plain",
		"gd spec.tags.a.b/c=d":             "g",
		"gd spec.extra.deep=1":             "g",
		"gd metadata.name=plain":           "plain",
		"doodads spec.color=red":           "d",
		"doodads spec.color=blue":          "",
		"doodads spec.paused=false":        "d",

		"pods metadata.labels.app.kubernetes.io/name=web": "bound",
	} {
		got := strings.ReplaceAll(strings.Join(names(t, db, selecting(line)), " "), "default/", "")
		assert.Equal(t, want, got, line)
		assert.Len(t, describe(t, dynamic.Changes(t.Context(), db, selecting(line), "")), len(strings.Fields(want)), line)
	}
}

func TestASelectorThatCannotBeAnsweredIsRefused(t *testing.T) {
	db := open(t)
	load(t, db, selectable)
	for _, line := range []string{
		"pods spec.nodename=n1", "pods spec.nodename!=n1", "pods spec.containers.name=app", "pods spec.affinity=x", "pods spec.nodeName.x=",
		"pods metadata.name.=x", "pods =x", "pods,jobs source=kubelet", "events regarding.name=web",
		"gd spec.colour=red", "gd spec.colour!=red", "gd spec.parts=a", "gd metadata.nam=g", "gd spec.extra.absent=1", "doodads spec.colour=red",
	} {
		_, err := collect(dynamic.Objects(t.Context(), db, selecting(line)))
		assert.True(t, apierrors.IsBadRequest(err), "%s: %v", line, err)
		_, err = collect(dynamic.Changes(t.Context(), db, selecting(line), ""))
		assert.ErrorContains(t, err, "field label not supported", line)
	}
}

func TestAFieldThatOnlyHistoryHasCanBeSelected(t *testing.T) {
	db := open(t)
	load(t, db, selectable)
	_, err := must(dynamic.Open(t.Context(), db, "doodads")).Delete(t.Context(), "default", "d", nil)
	require.NoError(t, err)
	assert.Len(t, describe(t, dynamic.Changes(t.Context(), db, selecting("doodads spec.color=red"), "")), 2)
}
