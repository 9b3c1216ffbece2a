# The example apiserver, with a volume for its data and another for backups.
# docs/operations.md explains it. Containerfile builds the image.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: logbook-data
spec:
  # Not ReadWriteOncePod: the next Pod mounts it, on the same node, while this one still runs.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 8Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: logbook-backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 16Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: logbook-apiserver
spec:
  replicas: 1
  strategy:
    # The new Pod is ready only once the old one has gone, so maxUnavailable must be 1.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 1}
  selector:
    matchLabels: {app: logbook-apiserver}
  template:
    metadata:
      labels: {app: logbook-apiserver}
    spec:
      automountServiceAccountToken: false
      affinity:
        podAffinity: # on another node, the new Pod has to wait for the volumes to move
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: logbook-apiserver}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each mount would open the files to the group
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: apiserver
          image: logbook-apiserver:example
          args:
            - --dir=/data/server
            - --bind-address=0.0.0.0
            - --secure-port=8443
            - --size-limit=1Gi
            - --backup-dir=/backups/scheduled
            - --backup-interval=6h
            - --backup-keep=7
            # Add this once the first start has created the database:
            # - --must-exist
          ports:
            - {name: https, containerPort: 8443}
          resources:
            requests: {cpu: 500m, memory: 3Gi}
          # The port opens once the lock is free and the data is loaded. This outlasts --lock-wait.
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 1
            timeoutSeconds: 3
          lifecycle:
            preStop: # the old Pod serves on while the new one starts
              sleep: {seconds: 10}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: backups, mountPath: /backups}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: logbook-data}
        - name: backups
          persistentVolumeClaim: {claimName: logbook-backups}
---
apiVersion: v1
kind: Service
metadata:
  name: logbook-apiserver
spec:
  selector: {app: logbook-apiserver}
  ports:
    - {name: https, port: 443, targetPort: https}
