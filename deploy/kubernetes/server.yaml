apiVersion: v1
kind: Service
metadata:
  name: trtfarm
spec:
  selector: {app: trtfarm-server}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trtfarm-server
spec:
  replicas: 1
  selector:
    matchLabels: {app: trtfarm-server}
  template:
    metadata:
      labels: {app: trtfarm-server}
    spec:
      terminationGracePeriodSeconds: 30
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
        - name: server
          image: trtfarm
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          envFrom:
            - configMapRef: {name: trtfarm}
            - secretRef: {name: trtfarm}
          volumeMounts:
            - {name: home, mountPath: /var/lib/trtfarm}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe: # A restart would not bring a database back, so this asks only for the port.
            tcpSocket: {port: http}
