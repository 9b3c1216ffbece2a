apiVersion: v1
items:
- apiVersion: v1
  count: 3
  involvedObject:
    kind: Pod
    name: web-0
  kind: Event
  message: |-
    Zurück: 日本語 😀
    second line
  metadata:
    creationTimestamp: "2026-03-02T09:00:00Z"
    name: web-0.a
    namespace: shop
    uid: u1
- apiVersion: v1
  data:
    enabled: "yes"
    port: "8080"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-03-02T09:00:00Z"
    name: café
    namespace: shop
    uid: u2
kind: List
