# kubectl: look at workloads freely, restart and scale them with approval, never see a secret.
# What is not named here, such as apply and exec, is denied until a rule of yours covers it.
version: 1
programs: [kubectl]

tools:
  kubectl:
    description: Run kubectl. Its output may be piped to grep, head, tail or wc.
    parameters:
      command: {type: command}
    programs: [grep, head, tail, wc]
    run: {kind: command, command: '${command}'}
    sandbox: {memory: 2GiB, processes: 256} # reaches no cluster: give it a door
    marks: [private, untrusted] # anyone who can reach a pod can write into its log

rules:
  - id: kubernetes/look
    tool: kubectl
    when:
      command:
        words:
          - 'kubectl {get,describe} {pod,deployment,replicaset,statefulset,daemonset} **'
          - 'kubectl {get,describe} {job,cronjob,poddisruptionbudget} **'
          - 'kubectl {get,describe} {service,endpoints,endpointslice,ingress,networkpolicy} **'
          - 'kubectl {get,describe} {node,namespace,event,resourcequota,horizontalpodautoscaler} **'
          - 'kubectl {get,describe} {persistentvolume,persistentvolumeclaim,storageclass} **'
          - 'kubectl {logs,events,top,explain,version,api-resources} **'
          - 'kubectl rollout {status,history} **'
        flags: {namespace: any, all-namespaces: any, selector: any, field-selector: any,
                sort-by: any, container: any, all-containers: any, previous: any, tail: any,
                since: any, for: any,  # the formats that end in -file would read a file
                output: {matches: 'wide|json|yaml|name|(jsonpath(-as-json)?|custom-columns|go-template)=.*'}}
    then: allow
    examples:
      match: [{command: 'kubectl -n shop get po,svc -o wide'}, {command: 'kubectl logs web-0 -p'},
              {command: "kubectl get pods -o jsonpath='{.items[*].metadata.name}'"}]
      no_match: [{command: 'kubectl get configmaps'}, {command: 'kubectl get all'},
                 {command: 'kubectl get pods -o jsonpath-file=/etc/passwd'}]

  # They filter a pipe: a further word would be a file to read.
  - id: kubernetes/filter
    tool: kubectl
    when:
      command: {words: ['grep *', '{head,tail,wc}']}
    then: allow
    examples:
      match: [{command: 'grep -c Running'}]
      no_match: [{command: 'grep Running >/tmp/pods'}, {command: 'grep -r token'},
                 {command: 'head /etc/passwd'}]

  - id: kubernetes/filter-by-patterns
    tool: kubectl
    when:
      command: {words: grep, flags: {regexp: any}}
    then: allow
    examples:
      match: [{command: 'grep -e Error -e Pending'}]
      no_match: [{command: 'grep -e . /etc/passwd'}]

  - id: kubernetes/repair
    tool: kubectl
    when:
      command:
        words:
          - 'kubectl rollout {restart,undo,pause,resume} {deployment,statefulset,daemonset} *'
          - 'kubectl scale {deployment,statefulset} *'
          - 'kubectl delete pod *'
          - 'kubectl {cordon,uncordon} node *'
        flags: {namespace: any, replicas: any, to-revision: any}
    then: ask
    reason: This changes what runs in the cluster.
    examples:
      match: [{command: 'kubectl rollout restart deploy/web'}]
      no_match: [{command: 'kubectl rollout restart deployment'}] # that is all of them

  - id: kubernetes/too-many-repairs
    tool: kubectl
    when:
      command: {words: ['kubectl rollout {restart,undo} **', 'kubectl {scale,delete,cordon} **']}
    over: {calls: 10, within: 1h}
    then: deny
    alert: true
    reason: Repairing is not helping. Tell a person what you have found.

  - id: kubernetes/no-secrets
    tool: kubectl
    when:
      command: {words: ['kubectl * secret **', 'kubectl create token **', 'kubectl config **']}
    then: deny
    alert: true
    reason: Secrets and credentials are not for agents.
    examples:
      match: [{command: 'kubectl get pods,Secrets'}]

  - id: kubernetes/no-detours
    tool: kubectl
    when:
      command:
        words: 'kubectl **'
        has_flag: [as, as-group, as-uid, token, user, username, client-key, kubeconfig, kuberc,
                   context, cluster, server, insecure-skip-tls-verify, raw]
    then: deny
    alert: true
    reason: Use the identity and the cluster that you were given, and name resources by their type.
    examples:
      match: [{command: 'kubectl get --raw /api/v1/secrets'}]

  - id: kubernetes/no-mass-delete
    tool: kubectl
    when:
      command:
        words: 'kubectl delete **'
        has_flag: [all, all-namespaces, selector, field-selector]
    then: deny
    alert: true
    reason: Delete one thing at a time, by its name.
    examples:
      match: [{command: 'kubectl delete pods -l app=web'}]

  - id: kubernetes/no-data-loss
    tool: kubectl
    when:
      command:
        words: ['kubectl delete {namespace,node,customresourcedefinition} **',
                'kubectl delete {persistentvolume,persistentvolumeclaim} **']
    then: deny
    alert: true
    reason: What this deletes cannot be brought back.
    examples:
      match: [{command: 'kubectl delete ns/shop'}]
