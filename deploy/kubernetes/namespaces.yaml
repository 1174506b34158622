# One for each party, so that none can mount another's secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: warden
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: warden-agents
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# No stricter level admits a pod without the runtime's seccomp and AppArmor profiles.
apiVersion: v1
kind: Namespace
metadata:
  name: warden-executors
  labels: {pod-security.kubernetes.io/enforce: privileged}
