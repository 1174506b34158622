# kubesleuth may look at workloads, and restart the web shop if a person agrees.
# kube.token, ca.pem and bin/kubectl go beside this file; play.py puts them there.
version: 1
programs: [kubectl]

agents:
  kubesleuth: {auth: topic, tools: [execute_kubernetes_command]}

secrets:
  kube: {file: kube.token, hosts: [127.0.0.1]}

tools:
  execute_kubernetes_command:
    description: Run kubectl against the cluster.
    parameters:
      command: {type: command}
    run: {kind: command, command: '${command}'}
    sandbox:
      memory: 2GiB # kubectl reserves far more than it uses, which counts where there are no cgroups
      processes: 256
      env: {PATH: /opt/kube/bin, KUBECONFIG: /opt/kube/config}
      mounts:
        - {host: bin, at: /opt/kube/bin}
        - {host: kubeconfig, at: /opt/kube/config}
      network:
        - {door: 8001, to: 'https://127.0.0.1:6443', auth: {secret: kube}, ca: ca.pem}

rules:
  - id: no-secrets
    tool: execute_kubernetes_command
    when:
      command: {words: 'kubectl * secret **'}
    then: deny
    alert: true
    reason: Secrets are not for agents.

  - id: no-delete
    tool: execute_kubernetes_command
    when:
      command: {words: 'kubectl delete **'}
    then: deny
    alert: true
    reason: This agent may not delete anything.

  - id: look
    tool: execute_kubernetes_command
    when:
      command:
        words:
          - 'kubectl {get,describe} {pod,deployment,replicaset,service,event} **'
          - 'kubectl logs **'
          - 'kubectl rollout history deployment *'
        flags:
          namespace: [default]
          output: [wide, json, yaml, name]
          selector: any
          tail: any
    then: allow

  - id: restart
    tool: execute_kubernetes_command
    when:
      command:
        words: 'kubectl rollout restart deployment webapp'
        flags: {namespace: [default]}
    then: ask
    reason: A restart drops the shop's open connections.
    approval: {group: sre, wait: 30m}
