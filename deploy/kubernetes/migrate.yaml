apiVersion: batch/v1
kind: Job
metadata:
  name: trtfarm-migrate
spec:
  ttlSecondsAfterFinished: 300 # A Job cannot be changed, so it makes way for the next release's.
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false # They would add variables named TRTFARM_*.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: home, emptyDir: {}}
      containers:
        - name: migrate
          image: trtfarm
          args: [db, upgrade]
          envFrom:
            - configMapRef: {name: trtfarm}
            - secretRef: {name: trtfarm}
          volumeMounts:
            - {name: home, mountPath: /var/lib/trtfarm}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
