# docs/install.md has the steps, and names the namespaces that you bring.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespaces.yaml, warden.yaml, executor.yaml, agent.yaml, network.yaml]
images:
  - {name: warden, newName: registry.example/warden, newTag: 0.1.0}
  - {name: agent, newName: registry.example/agent, newTag: 0.1.0}
