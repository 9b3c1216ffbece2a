apiVersion: example.com/v1
kind: Widget
metadata: {name: a, namespace: default}
spec: {color: red}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: b, namespace: default}
spec: {color: blue}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: c, namespace: default}
spec: {color: red}
