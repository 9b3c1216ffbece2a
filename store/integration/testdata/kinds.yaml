# The smallest valid object of each kind that a real server stores. See the type sample.
v1/configmaps:
  change: "data: {k: v}"
v1/endpoints:
  change: "subsets: [{addresses: [{ip: 10.1.0.1}]}]"
v1/events:
  object: "involvedObject: {namespace: $ns}"
  change: "message: m"
  fields: [involvedObject.name, involvedObject.uid, reason, source, reportingComponent]
v1/limitranges:
  change: "spec: {limits: [{type: Pod, max: {cpu: 1}}]}"
v1/namespaces:
  status: "{conditions: [{type: Example, status: 'True', reason: Because, message: m, lastTransitionTime: '2020-01-01T00:00:00Z'}]}"
v1/nodes:
  change: "spec: {unschedulable: true}"
  status: "{phase: Running}"
  fields: [spec.unschedulable]
v1/persistentvolumeclaims:
  object: "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  change: "spec: {volumeName: v}"
  status: "{phase: Bound}"
v1/persistentvolumes:
  object: "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}"
  change: "spec: {capacity: {storage: 2Gi}}"
  status: "{phase: Bound}"
v1/pods:
  object: "spec: {containers: [{name: c, image: i}]}"
  change: "spec: {activeDeadlineSeconds: 5}"
  status: "{phase: Running}"
  fields: [spec.nodeName, spec.restartPolicy, spec.schedulerName, spec.serviceAccountName, spec.hostNetwork, status.phase, status.podIP, status.nominatedNodeName]
v1/podtemplates:
  object: "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}"
  change: "template: {spec: {hostname: h}}"
v1/replicationcontrollers:
  object: "spec: {selector: {app: a}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}"
  change: "spec: {replicas: 2}"
  status: "{replicas: 1}"
  fields: [status.replicas]
v1/resourcequotas:
  change: "spec: {hard: {count/none.example.org: 1}}"
  status: "{hard: {count/none.example.org: '1'}}"
v1/secrets:
  change: "data: {k: dg==}"
  fields: [type]
v1/serviceaccounts:
  change: "automountServiceAccountToken: true"
v1/services:
  object: "spec: {ports: [{port: 80}]}"
  change: "spec: {selector: {app: a}}"
  status: "{conditions: [{type: Example, status: 'True', reason: Because, message: m, lastTransitionTime: '2020-01-01T00:00:00Z'}]}"
  fields: [spec.clusterIP, spec.type]
admissionregistration.k8s.io/v1/mutatingwebhookconfigurations:
  change: "webhooks: [{name: a.example.org, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: none, name: none}}}]"
admissionregistration.k8s.io/v1/validatingwebhookconfigurations:
  change: "webhooks: [{name: a.example.org, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: none, name: none}}}]"
admissionregistration.k8s.io/v1/validatingadmissionpolicies:
  object: "spec: {matchConstraints: {resourceRules: [{apiGroups: [example.org], apiVersions: [v1], resources: [none], operations: [CREATE]}]}, validations: [{expression: 'true'}]}"
  change: "spec: {failurePolicy: Ignore}"
  status: "{observedGeneration: 1}"
admissionregistration.k8s.io/v1/validatingadmissionpolicybindings:
  object: "spec: {policyName: none, validationActions: [Warn]}"
  change: "spec: {validationActions: [Audit]}"
apiextensions.k8s.io/v1/customresourcedefinitions:
  name: ones.example.net
  object: "spec: {group: example.net, scope: Cluster, names: {kind: One, plural: ones}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}"
  change: "spec: {names: {shortNames: [o]}}"
apps/v1/controllerrevisions:
  object: "revision: 1, data: {k: v}"
  change: "revision: 2"
apps/v1/daemonsets:
  object: "spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}"
  change: "spec: {minReadySeconds: 1}"
  status: "{observedGeneration: 1}"
apps/v1/deployments:
  object: "spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}"
  change: "spec: {replicas: 2}"
  status: "{replicas: 1}"
apps/v1/replicasets:
  object: "spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}"
  change: "spec: {replicas: 2}"
  status: "{observedGeneration: 1}"
apps/v1/statefulsets:
  object: "spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}"
  change: "spec: {replicas: 2}"
  status: "{observedGeneration: 1}"
autoscaling/v1/horizontalpodautoscalers:
  object: "spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}"
  change: "spec: {maxReplicas: 3}"
  status: "{observedGeneration: 1}"
autoscaling/v2/horizontalpodautoscalers:
  object: "spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}"
  change: "spec: {maxReplicas: 3}"
  status: "{observedGeneration: 1}"
batch/v1/cronjobs:
  object: "spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}}"
  change: "spec: {suspend: true}"
  status: "{lastScheduleTime: '2020-01-01T00:00:00Z'}"
batch/v1/jobs:
  object: "spec: {manualSelector: true, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}"
  change: "spec: {parallelism: 2}"
  status: "{active: 1}"
  fields: [status.successful]
certificates.k8s.io/v1/certificatesigningrequests:
  object: "spec: {request: $csr, signerName: example.org/none, usages: [client auth]}"
  fields: [spec.signerName]
coordination.k8s.io/v1/leases:
  change: "spec: {holderIdentity: me}"
discovery.k8s.io/v1/endpointslices:
  object: "addressType: IPv4"
  change: "endpoints: [{addresses: [10.1.0.1]}]"
events.k8s.io/v1/events:
  object: "regarding: {namespace: $ns}, type: Normal, action: Do, reason: Done, eventTime: '2020-01-01T00:00:00.000000Z', reportingController: example.com/c, reportingInstance: i"
  change: "series: {count: 2, lastObservedTime: '2020-01-01T00:00:01.000000Z'}"
  fields: [regarding.name, regarding.kind, reportingController]
flowcontrol.apiserver.k8s.io/v1/flowschemas:
  object: "spec: {priorityLevelConfiguration: {name: catch-all}}"
  change: "spec: {matchingPrecedence: 9000}"
flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations:
  object: "spec: {type: Limited, limited: {limitResponse: {type: Reject}}}"
  change: "spec: {limited: {lendablePercent: 1}}"
  status: "{conditions: [{type: Example, status: 'True', reason: Because, message: m, lastTransitionTime: '2020-01-01T00:00:00Z'}]}"
networking.k8s.io/v1/ingressclasses:
  object: "spec: {controller: example.org/none}"
  change: "spec: {parameters: {kind: None, name: none}}"
networking.k8s.io/v1/ingresses:
  object: "spec: {defaultBackend: {service: {name: s, port: {number: 80}}}}"
  change: "spec: {ingressClassName: c}"
  status: "{loadBalancer: {ingress: [{ip: 10.1.0.1}]}}"
networking.k8s.io/v1/ipaddresses:
  name: 10.1.0.1
  object: "spec: {parentRef: {group: example.org, resource: none, name: none}}"
networking.k8s.io/v1/networkpolicies:
  change: "spec: {podSelector: {matchLabels: {app: a}}}"
networking.k8s.io/v1/servicecidrs:
  object: "spec: {cidrs: [10.2.0.0/24]}"
  # No status: 1.34 takes it from any write, a fault that 1.36 fixed. See docs/testing.md.
node.k8s.io/v1/runtimeclasses:
  object: "handler: h"
  change: "overhead: {podFixed: {cpu: 1}}"
policy/v1/poddisruptionbudgets:
  change: "spec: {minAvailable: 1}"
  status: "{observedGeneration: 1}"
rbac.authorization.k8s.io/v1/clusterrolebindings:
  object: "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: none}"
  change: "subjects: [{kind: ServiceAccount, namespace: none, name: none}]"
rbac.authorization.k8s.io/v1/clusterroles:
  change: "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"
rbac.authorization.k8s.io/v1/rolebindings:
  object: "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: none}"
  change: "subjects: [{kind: ServiceAccount, namespace: none, name: none}]"
rbac.authorization.k8s.io/v1/roles:
  change: "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"
resource.k8s.io/v1/deviceclasses:
  change: "spec: {selectors: [{cel: {expression: 'true'}}]}"
resource.k8s.io/v1/resourceclaims:
  status: "{allocation: {devices: {}}}"
resource.k8s.io/v1/resourceclaimtemplates: {}
resource.k8s.io/v1/resourceslices:
  object: "spec: {driver: example.org, nodeName: n1, pool: {name: p, resourceSliceCount: 1}}"
  change: "spec: {pool: {generation: 2}}"
  fields: [spec.driver]
scheduling.k8s.io/v1/priorityclasses:
  object: "value: 1"
  change: "description: d"
storage.k8s.io/v1/csidrivers:
  change: "spec: {requiresRepublish: true}"
storage.k8s.io/v1/csinodes:
  change: "spec: {drivers: [{name: example.org, nodeID: n1}]}"
storage.k8s.io/v1/csistoragecapacities:
  object: "storageClassName: c"
  change: "capacity: 1Gi"
storage.k8s.io/v1/storageclasses:
  object: "provisioner: example.org/none"
  change: "allowVolumeExpansion: true"
storage.k8s.io/v1/volumeattachments:
  object: "spec: {attacher: example.org, nodeName: n1, source: {persistentVolumeName: v}}"
  status: "{attached: true}"
storage.k8s.io/v1/volumeattributesclasses:
  object: "driverName: example.org, parameters: {k: v}"
apiregistration.k8s.io/v1/apiservices:
  name: v1.probe.example.org
  object: "spec: {group: probe.example.org, version: v1, groupPriorityMinimum: 100, versionPriority: 1}"
  change: "spec: {versionPriority: 2}"

# Newer than 1.34.
admissionregistration.k8s.io/v1/mutatingadmissionpolicies:
  object: >-
    spec: {reinvocationPolicy: Never, matchConstraints: {resourceRules: [{apiGroups: [none], apiVersions: [v1], resources: [none], operations: [CREATE]}]},
    mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{op: "remove", path: "/spec"}]'}}]}
  change: "spec: {failurePolicy: Ignore}"
admissionregistration.k8s.io/v1/mutatingadmissionpolicybindings:
  object: "spec: {policyName: none}"
  change: "spec: {policyName: other}"
certificates.k8s.io/v1/clustertrustbundles:
  object: 'spec: {trustBundle: $authority}'
certificates.k8s.io/v1/podcertificaterequests:
  object: >-
    spec: {signerName: example.com/signer, podName: p, podUID: p, serviceAccountName: a, serviceAccountUID: a, nodeName: node, nodeUID: node,
    stubPKCS10Request: $pkcs10}
resource.k8s.io/v1/devicetaintrules:
  object: "spec: {taint: {key: example.com/key, effect: NoSchedule, timeAdded: '2020-01-01T00:00:00Z'}}"
  change: "spec: {taint: {value: v}}"
storagemigration.k8s.io/v1/storageversionmigrations:
  object: "spec: {resource: {group: none, resource: none}}"
