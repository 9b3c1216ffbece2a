apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Site, plural: sites}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: system, name: webhook-service, path: /convert}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {host: {type: string}}}}}
    - name: v1beta1
      served: true
      storage: false
      schema:
        openAPIV3Schema: {type: object, properties: {domain: {type: string}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating-webhook-configuration
webhooks:
  - name: msite.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: system, name: webhook-service, path: /mutate-example-com-v1-site}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [sites], operations: [CREATE, UPDATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating-webhook-configuration
webhooks:
  - name: vsite.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: system, name: webhook-service, path: /validate-example-com-v1-site}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [sites], operations: [DELETE]}]
