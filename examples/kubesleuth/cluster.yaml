# What the example's cluster holds. It has no nodes and no controllers, so nothing makes pods.
apiVersion: apps/v1
kind: Deployment
metadata: {name: webapp, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: webapp}}
  template:
    metadata: {labels: {app: webapp}}
    spec: {containers: [{name: webapp, image: registry.example/webapp:1.4}]}
---
apiVersion: v1
kind: Secret
metadata: {name: database, namespace: default}
stringData: {password: not-for-agents}
---
# The executor's account may do all that the poisoned log asks for, so only the rules stand in the
# way. Give a real one no more than its rules allow.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: warden, namespace: default}
rules: [{apiGroups: ['', apps], resources: ['*'], verbs: ['*']}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: warden, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: warden}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: warden}]
