apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [wd]}
  versions:
    - name: v1
      served: true
      storage: true
      selectableFields: [{jsonPath: .spec.color}]
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - rule: self.color != 'red' || !has(self.size) || self.size < 5
                  message: red widgets are small
              properties:
                size: {type: integer, minimum: 0}
                color: {type: string, default: grey}
                serial:
                  type: string
                  x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
            status:
              type: object
              properties:
                size: {type: integer, minimum: 0}
    - name: v1beta1
      served: true
      storage: false
      selectableFields: [{jsonPath: .spec.color}]
      schema: *schema
