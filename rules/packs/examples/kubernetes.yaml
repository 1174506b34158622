# The kubernetes pack, held to one namespace. examples/kubesleuth shows the sandbox for a cluster.
version: 1
include: [kubernetes]

agents:
  ops: {auth: topic, tools: [kubectl]}

rules:
  - id: only-the-shop
    tool: kubectl
    when:
      command: {words: 'kubectl **'}
    unless:
      command: {flags: {namespace: [shop], all-namespaces: ['false']}}
    then: deny
    reason: Stay in the namespace shop.
