# One pod for each GPU. For another GPU type or another TensorRT, add a copy with its own name and nodeSelector.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trtfarm-worker
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # A new pod needs the GPU of an old one.
  selector:
    matchLabels: {app: trtfarm-worker}
  template:
    metadata:
      labels: {app: trtfarm-worker}
    spec:
      terminationGracePeriodSeconds: 330
      shareProcessNamespace: true # Gives the pod an init process, which reaps what a killed build leaves.
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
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
        - name: worker
          image: trtfarm
          args: [worker, --gpu, all]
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
            requests: {cpu: "2", memory: 16Gi, ephemeral-storage: 40Gi}
            limits: {nvidia.com/gpu: 1, memory: 16Gi}
          startupProbe:
            exec:
              command: [sh, -c, 'find "$TRTFARM_HOME/worker-alive" -mmin -2 | grep -q .']
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec:
              command: [sh, -c, 'find "$TRTFARM_HOME/worker-alive" -mmin -2 | grep -q .']
            periodSeconds: 30
            timeoutSeconds: 5
