# Your agent. Needs the Secret `assistant` (assistant.key), with which it can only ask.
apiVersion: apps/v1
kind: Deployment
metadata: {name: assistant, namespace: warden-agents}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: assistant}
  template:
    metadata:
      labels: {app.kubernetes.io/name: assistant}
    spec:
      # runtimeClassName: gvisor
      automountServiceAccountToken: false
      enableServiceLinks: false
      # It has no name server, since lookups would carry data out. Put in the cluster IPs of your
      # Services, and a line for each name that the brokers advertise.
      dnsPolicy: None
      dnsConfig: {nameservers: [127.0.0.1]}
      hostAliases:
        - {ip: 192.0.2.1, hostnames: [kafka.kafka.svc]}
        - {ip: 192.0.2.2, hostnames: [model.model.svc]}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10003
        runAsGroup: 10003
        fsGroup: 10003
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: agent
          env:
            - {name: WARDEN_KAFKA, value: "kafka.kafka.svc:9092"}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /run/warden, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: key
          secret: {secretName: assistant, defaultMode: 288} # 0440
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
