# Restores a backup into /data/restored. Put the backup's name in, and stop the server first: see docs/operations.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: logbook-restore
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: restore
          image: logbook-apiserver:example
          command: [logbook, restore, /backups/scheduled/logbook-20260102T150405Z, /data/restored]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: backups, mountPath: /backups, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: logbook-data}
        - name: backups
          persistentVolumeClaim: {claimName: logbook-backups}
