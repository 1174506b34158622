# Each covers every pod of its namespace. They hold only under a network plugin that enforces them.

# An agent reaches the queue and its model, and nothing reaches it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-what-is-listed, namespace: warden-agents}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kafka}}
      ports: [{port: 9092}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: model}}
      ports: [{port: 8000}]
---
# Add Slack, webhooks, the mail server or an outbound proxy, if you use them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-what-is-listed, namespace: warden}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: warden-executors}}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}
      ports: [{port: 8480}]
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
      ports: [{port: 9480}]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      ports: [{port: 53}, {port: 53, protocol: UDP}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kafka}}
      ports: [{port: 9092}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: postgres}}
      ports: [{port: 5432}]
---
# Add the hosts that your tools are granted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-what-is-listed, namespace: warden-executors}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
      ports: [{port: 9480}]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
      ports: [{port: 53}, {port: 53, protocol: UDP}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kafka}}
      ports: [{port: 9092}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: warden}}
      ports: [{port: 8480}]
