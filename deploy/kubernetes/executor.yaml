# Needs the Secret `executor` (executor.yaml, executor.key), and Kubernetes 1.33 or later on nodes
# that give pods user namespaces.
apiVersion: apps/v1
kind: Deployment
metadata: {name: executor, namespace: warden-executors}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: warden-executor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: warden-executor}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10002
        runAsGroup: 10002
        fsGroup: 10002
      containers:
        - name: executor
          image: warden
          command: [warden-executor, serve]
          env:
            - {name: WARDEN_CONFIG, value: /etc/warden-executor/executor.yaml}
            - {name: WARDEN_URL, value: "http://warden.warden.svc:8480"}
            - {name: WARDEN_EXECUTOR_MONITOR_LISTEN, value: "0.0.0.0:9480"}
            # `data` beside the warden's rule file.
            - {name: WARDEN_EXECUTOR_MOUNTS, value: /etc/warden/data}
            # A pod's cgroups are read-only.
            - {name: WARDEN_EXECUTOR_ACCEPT_MISSING, value: cgroups}
            - {name: WARDEN_DRAIN_TIME, value: 60s}
            - {name: WARDEN_LOG_FORMAT, value: json}
          ports:
            - {name: monitor, containerPort: 9480}
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # The runtime's defaults forbid the namespaces and the /proc of a sandbox.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            procMount: Unmasked
          volumeMounts:
            - {name: settings, mountPath: /etc/warden-executor, readOnly: true}
            - {name: data, mountPath: /etc/warden/data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings
          secret: {secretName: executor, defaultMode: 288} # 0440
        - {name: data, emptyDir: {sizeLimit: 1Gi}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
