# Needs the Secret `warden` (warden.yaml, warden.key) and the ConfigMap `rules` (rules.yaml).
apiVersion: apps/v1
kind: Deployment
metadata: {name: warden, namespace: warden}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: warden}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warden}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be variables that start with WARDEN_
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: warden
          image: warden
          command: [warden, serve]
          env:
            - {name: WARDEN_CONFIG, value: /etc/warden/warden.yaml}
            - {name: WARDEN_LISTEN, value: "0.0.0.0:8480"}
            - {name: WARDEN_MONITOR_LISTEN, value: "0.0.0.0:9480"}
            - {name: WARDEN_DRAIN_TIME, value: 5s}
            - {name: WARDEN_LOG_FORMAT, value: json}
            # It ends with the pod. Keep the checkpoints that go to Kafka.
            - {name: WARDEN_CHECKPOINT_FILE, value: /var/lib/warden/checkpoints.jsonl}
          ports:
            - {name: http, containerPort: 8480}
            - {name: monitor, containerPort: 9480}
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/warden, readOnly: true}
            - {name: state, mountPath: /var/lib/warden}
      volumes:
        - name: settings
          projected:
            defaultMode: 288 # 0440: a key that every user can read is refused
            sources:
              - secret: {name: warden}
              - configMap: {name: rules}
        - {name: state, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: warden, namespace: warden}
spec:
  selector: {app.kubernetes.io/name: warden}
  ports:
    - {name: http, port: 8480, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: warden, namespace: warden}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: warden}
