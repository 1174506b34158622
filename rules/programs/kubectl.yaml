# The flags of kubectl 1.34. docs/commands.md has the format.
program: kubectl
syntax: pflag

sets:
  printing:
    switches: [allow-missing-template-keys, show-managed-fields]
    values: [output -o, template]
  files:
    switches: [recursive -R]
    values: [filename -f, kustomize -k]
  creating:
    switches: [save-config]
    values: [field-manager]
    optional_values: [dry-run, validate]

switches: [disable-compression, insecure-skip-tls-verify, match-server-version, warnings-as-errors,
           help -h]
values: [as, as-group, as-uid, cache-dir, certificate-authority, client-certificate, client-key,
         cluster, context, kubeconfig, kuberc, log-flush-frequency, namespace -n, password, profile,
         profile-output, request-timeout, server -s, tls-server-name, token, user, username, v --v,
         vmodule]
harmless: [help, request-timeout]
early: [kuberc]
defaults: {namespace: default}

subcommands:
  annotate:
    operands: resources-then-pairs
    use: [printing, files]
    switches: [all, all-namespaces -A, list, local, overwrite]
    values: [field-manager, field-selector, resource-version, selector -l]
    optional_values: [dry-run]
  api-resources:
    switches: [cached, namespaced, no-headers, show-managed-fields]
    values: [api-group, categories, output -o, sort-by, verbs]
    harmless: [no-headers, sort-by]
  api-versions: {}
  apply:
    use: [printing, files]
    switches: [all, force, force-conflicts, openapi-patch, overwrite, prune, server-side, wait]
    values: [field-manager, grace-period, prune-allowlist, selector -l, subresource, timeout]
    optional_values: [cascade, dry-run, validate]
    subcommands:
      edit-last-applied:
        operands: resources
        switches: [windows-line-endings]
        values: [field-manager]
        optional_values: [validate]
      set-last-applied:
        switches: [create-annotation]
        values: [filename -f]
        optional_values: [dry-run]
      view-last-applied:
        operands: resources
        switches: [all]
        values: [output -o, selector -l]
  attach:
    operands: pod
    switches: [quiet -q, stdin -i, tty -t]
    values: [container -c, pod-running-timeout]
  auth:
    subcommands:
      can-i:
        switches: [all-namespaces -A, list, no-headers, quiet -q]
        values: [subresource]
      reconcile:
        use: [printing, files]
        switches: [remove-extra-permissions, remove-extra-subjects]
        optional_values: [dry-run]
      whoami:
        use: [printing]
  autoscale:
    operands: resources
    use: [printing, files]
    switches: [save-config]
    values: [cpu, field-manager, max, memory, min, name]
    optional_values: [dry-run]
  certificate:
    subcommands:
      approve:
        use: [printing, files]
        switches: [force]
      deny:
        use: [printing, files]
        switches: [force]
  cluster-info:
    subcommands:
      dump:
        use: [printing]
        switches: [all-namespaces -A]
        values: [namespaces, output-directory, pod-running-timeout]
  completion:
    defaults: {}
  config:
    defaults: {}
    subcommands:
      current-context: {}
      delete-cluster: {}
      delete-context: {}
      delete-user: {}
      get-clusters: {}
      get-contexts:
        switches: [no-headers]
        values: [output -o]
      get-users: {}
      rename-context: {}
      set:
        switches: [set-raw-bytes]
      set-cluster:
        switches: [embed-certs, insecure-skip-tls-verify]
        values: [certificate-authority, proxy-url, server, tls-server-name]
      set-context:
        switches: [current]
        values: [cluster, namespace, user]
      set-credentials:
        switches: [embed-certs, exec-provide-cluster-info]
        values: [auth-provider, auth-provider-arg, client-certificate, client-key, exec-api-version,
                 exec-arg, exec-command, exec-env, exec-interactive-mode, password, token, username]
      unset: {}
      use-context:
        aliases: [use]
      view:
        use: [printing]
        switches: [flatten, merge, minify, raw]
  cordon:
    operands: nodes
    values: [selector -l]
    optional_values: [dry-run]
  cp:
    switches: [no-preserve]
    values: [container -c, retries]
  create:
    use: [printing, files, creating]
    switches: [edit, windows-line-endings]
    values: [raw, selector -l]
    subcommands:
      clusterrole:
        values: [aggregation-rule, non-resource-url, resource, resource-name, verb]
      clusterrolebinding:
        values: [clusterrole, group, serviceaccount, user]
      configmap:
        aliases: [cm]
        switches: [append-hash]
        values: [from-env-file, from-file, from-literal]
      cronjob:
        aliases: [cj]
        values: [image, restart, schedule]
      deployment:
        aliases: [deploy]
        values: [image, port, replicas -r]
      ingress:
        aliases: [ing]
        values: [annotation, class, default-backend, rule]
      job:
        values: [from, image]
      namespace:
        aliases: [ns]
      poddisruptionbudget:
        aliases: [pdb]
        values: [max-unavailable, min-available, selector]
      priorityclass:
        aliases: [pc]
        switches: [global-default]
        values: [description, preemption-policy, value]
      resourcequota:
        aliases: [quota]
        values: [hard, scopes]
      role:
        values: [resource, resource-name, verb]
      rolebinding:
        values: [clusterrole, group, role, serviceaccount, user]
      secret:
        subcommands:
          docker-registry:
            use: [printing, creating]
            switches: [append-hash]
            values: [docker-email, docker-password, docker-server, docker-username, from-file]
          generic:
            use: [printing, creating]
            switches: [append-hash]
            values: [from-env-file, from-file, from-literal, type]
          tls:
            use: [printing, creating]
            switches: [append-hash]
            values: [cert, key]
      service:
        aliases: [svc]
        subcommands:
          clusterip:
            use: [printing, creating]
            values: [clusterip, tcp]
          externalname:
            use: [printing, creating]
            values: [external-name, tcp]
          loadbalancer:
            use: [printing, creating]
            values: [tcp]
          nodeport:
            use: [printing, creating]
            values: [node-port, tcp]
      serviceaccount:
        aliases: [sa]
      token:
        values: [audience, bound-object-kind, bound-object-name, bound-object-uid, duration]
  debug:
    operands: pods
    switches: [arguments-only, attach, keep-annotations, keep-init-containers, keep-labels,
               keep-liveness, keep-readiness, keep-startup, quiet -q, replace, same-node,
               share-processes, stdin -i, tty -t]
    values: [container -c, copy-to, custom, env, filename -f, image, image-pull-policy, profile,
             set-image, target]
  delete:
    operands: resources
    use: [files]
    switches: [all, all-namespaces -A, force, ignore-not-found, interactive -i, now, wait]
    values: [field-selector, grace-period, output -o, raw, selector -l, timeout]
    optional_values: [cascade, dry-run]
  describe:
    operands: resources
    use: [files]
    switches: [all-namespaces -A, show-events]
    values: [chunk-size, selector -l]
    harmless: [chunk-size]
  diff:
    use: [files]
    switches: [force-conflicts, prune, server-side, show-managed-fields]
    values: [concurrency, field-manager, prune-allowlist, selector -l]
  drain:
    operands: nodes
    switches: [delete-emptydir-data, disable-eviction, force, ignore-daemonsets]
    values: [chunk-size, grace-period, pod-selector, selector -l, skip-wait-for-delete-timeout,
             timeout]
    optional_values: [dry-run]
  edit:
    operands: resources
    use: [printing, files]
    switches: [output-patch, save-config, windows-line-endings]
    values: [field-manager, subresource]
    optional_values: [validate]
  events:
    use: [printing]
    switches: [all-namespaces -A, no-headers, watch -w]
    values: [chunk-size, for, types]
    harmless: [no-headers, chunk-size]
  exec:
    operands: pod
    switches: [quiet -q, stdin -i, tty -t]
    values: [container -c, filename -f, pod-running-timeout]
  explain:
    operands: resources
    switches: [recursive]
    values: [api-version, output -o]
  expose:
    operands: resources
    use: [printing, files]
    switches: [save-config]
    values: [cluster-ip, external-ip, field-manager, labels -l, load-balancer-ip, name,
             override-type, overrides, port, protocol, selector, session-affinity, target-port,
             type]
    optional_values: [dry-run]
  get:
    operands: resources
    use: [printing, files]
    switches: [all-namespaces -A, ignore-not-found, no-headers, output-watch-events, server-print,
               show-kind, show-labels, watch -w, watch-only]
    values: [chunk-size, field-selector, label-columns -L, raw, selector -l, sort-by, subresource]
    # Not sort-by: the order tells of any field, also of one that is not printed.
    harmless: [ignore-not-found, no-headers, show-kind, show-labels, chunk-size]
  help:
    defaults: {}
  kustomize:
    defaults: {}
    switches: [as-current-user, enable-alpha-plugins, enable-helm, helm-debug, network]
    values: [env -e, helm-api-versions, helm-command, helm-kube-version, load-restrictor, mount,
             network-name, output -o]
  label:
    operands: resources-then-pairs
    use: [printing, files]
    switches: [all, all-namespaces -A, list, local, overwrite]
    values: [field-manager, field-selector, resource-version, selector -l]
    optional_values: [dry-run]
  logs:
    operands: pod
    switches: [all-containers, all-pods, follow -f, ignore-errors, insecure-skip-tls-verify-backend,
               prefix, previous -p, timestamps]
    values: [container -c, limit-bytes, max-log-requests, pod-running-timeout, selector -l, since,
             since-time, tail]
    harmless: [prefix, timestamps]
  options:
    defaults: {}
  patch:
    operands: resources
    use: [printing, files]
    switches: [local]
    values: [field-manager, patch -p, patch-file, subresource, type]
    optional_values: [dry-run]
  plugin:
    defaults: {}
    subcommands:
      list:
        switches: [name-only]
  port-forward:
    operands: pod
    values: [address, pod-running-timeout]
  proxy:
    switches: [append-server-path, disable-filter]
    values: [accept-hosts, accept-paths, address, api-prefix, keepalive, port -p, reject-methods,
             reject-paths, unix-socket -u, www -w, www-prefix -P]
  replace:
    use: [printing, files, creating]
    switches: [force, wait]
    values: [grace-period, raw, subresource, timeout]
    optional_values: [cascade]
  rollout:
    subcommands:
      history:
        operands: resources
        use: [printing, files]
        values: [revision, selector -l]
      pause:
        operands: resources
        use: [printing, files]
        values: [field-manager, selector -l]
      restart:
        operands: resources
        use: [printing, files]
        values: [field-manager, selector -l]
      resume:
        operands: resources
        use: [printing, files]
        values: [field-manager, selector -l]
      status:
        operands: resources
        use: [files]
        switches: [watch -w]
        values: [revision, selector -l, timeout]
      undo:
        operands: resources
        use: [printing, files]
        values: [selector -l, to-revision]
        optional_values: [dry-run]
  run:
    use: [printing, files]
    switches: [attach, command, expose, force, leave-stdin-open, privileged, quiet -q, rm,
               save-config, stdin -i, tty -t, wait]
    values: [annotations, env, field-manager, grace-period, image, image-pull-policy, labels -l,
             override-type, overrides, pod-running-timeout, port, restart, timeout]
    optional_values: [cascade, dry-run]
  scale:
    operands: resources
    use: [printing, files]
    switches: [all]
    values: [current-replicas, replicas, resource-version, selector -l, timeout]
    optional_values: [dry-run]
  set:
    subcommands:
      env:
        operands: resources-then-pairs
        use: [printing, files]
        switches: [all, list, local, overwrite, resolve]
        values: [containers -c, env -e, field-manager, from, keys, prefix, selector -l]
        optional_values: [dry-run]
      image:
        operands: resources-then-pairs
        use: [printing, files]
        switches: [all, local]
        values: [field-manager, selector -l]
        optional_values: [dry-run]
      resources:
        operands: resources
        use: [printing, files]
        switches: [all, local]
        values: [containers -c, field-manager, limits, requests, selector -l]
        optional_values: [dry-run]
      selector:
        operands: resources-then-word
        use: [printing]
        switches: [all, local, recursive -R]
        values: [field-manager, filename -f, resource-version]
        optional_values: [dry-run]
      serviceaccount:
        aliases: [sa]
        operands: resources-then-word
        use: [printing, files]
        switches: [all, local]
        values: [field-manager]
        optional_values: [dry-run]
      subject:
        operands: resources
        use: [printing, files]
        switches: [all, local]
        values: [field-manager, group, selector -l, serviceaccount, user]
        optional_values: [dry-run]
  taint:
    operands: resources-then-taints
    use: [printing]
    switches: [all, overwrite]
    values: [field-manager, selector -l]
    optional_values: [dry-run, validate]
  top:
    subcommands:
      node:
        aliases: [nodes, no]
        switches: [no-headers, show-capacity, show-swap, use-protocol-buffers]
        values: [selector -l, sort-by]
        harmless: [no-headers, sort-by]
      pod:
        aliases: [pods, po]
        switches: [all-namespaces -A, containers, no-headers, show-swap, sum, use-protocol-buffers]
        values: [field-selector, selector -l, sort-by]
        harmless: [no-headers, sort-by]
  uncordon:
    operands: nodes
    values: [selector -l]
    optional_values: [dry-run]
  version:
    switches: [client]
    values: [output -o]
  wait:
    operands: resources
    use: [printing]
    switches: [all, all-namespaces -A, local, recursive -R]
    values: [field-selector, filename -f, for, selector -l, timeout]

resources:
  apiservice: {api: apiregistration.k8s.io/v1, aliases: [apiservices]}
  binding: {api: v1, aliases: [bindings]}
  certificatesigningrequest:
    api: certificates.k8s.io/v1
    aliases: [certificatesigningrequests, csr]
  clusterrole: {api: rbac.authorization.k8s.io/v1, aliases: [clusterroles]}
  clusterrolebinding: {api: rbac.authorization.k8s.io/v1, aliases: [clusterrolebindings]}
  clustertrustbundle: {api: certificates.k8s.io/v1beta1, aliases: [clustertrustbundles]}
  componentstatus: {api: v1, aliases: [componentstatuses, cs]}
  configmap: {api: v1, aliases: [configmaps, cm]}
  controllerrevision: {api: apps/v1, aliases: [controllerrevisions]}
  cronjob: {api: batch/v1, aliases: [cronjobs, cj]}
  csidriver: {api: storage.k8s.io/v1, aliases: [csidrivers]}
  csinode: {api: storage.k8s.io/v1, aliases: [csinodes]}
  csistoragecapacity: {api: storage.k8s.io/v1, aliases: [csistoragecapacities]}
  customresourcedefinition:
    api: apiextensions.k8s.io/v1
    aliases: [customresourcedefinitions, crd, crds]
  daemonset: {api: apps/v1, aliases: [daemonsets, ds]}
  deployment: {api: apps/v1, aliases: [deployments, deploy]}
  deviceclass: {api: resource.k8s.io/v1, aliases: [deviceclasses]}
  devicetaintrule: {api: resource.k8s.io/v1alpha3, aliases: [devicetaintrules]}
  endpoints: {api: v1, aliases: [ep]}
  endpointslice: {api: discovery.k8s.io/v1, aliases: [endpointslices]}
  event: {api: [v1, events.k8s.io/v1], aliases: [events, ev]}
  flowschema: {api: flowcontrol.apiserver.k8s.io/v1, aliases: [flowschemas]}
  horizontalpodautoscaler:
    api: [autoscaling/v1, autoscaling/v2]
    aliases: [horizontalpodautoscalers, hpa]
  ingress: {api: networking.k8s.io/v1, aliases: [ingresses, ing]}
  ingressclass: {api: networking.k8s.io/v1, aliases: [ingressclasses]}
  ipaddress: {api: networking.k8s.io/v1, aliases: [ipaddresses, ip]}
  job: {api: batch/v1, aliases: [jobs]}
  lease: {api: coordination.k8s.io/v1, aliases: [leases]}
  leasecandidate: {api: coordination.k8s.io/v1beta1, aliases: [leasecandidates]}
  limitrange: {api: v1, aliases: [limitranges, limits]}
  localsubjectaccessreview: {api: authorization.k8s.io/v1, aliases: [localsubjectaccessreviews]}
  mutatingadmissionpolicy:
    api: admissionregistration.k8s.io/v1beta1
    aliases: [mutatingadmissionpolicies]
  mutatingadmissionpolicybinding:
    api: admissionregistration.k8s.io/v1beta1
    aliases: [mutatingadmissionpolicybindings]
  mutatingwebhookconfiguration:
    api: admissionregistration.k8s.io/v1
    aliases: [mutatingwebhookconfigurations]
  namespace: {api: v1, aliases: [namespaces, ns]}
  networkpolicy: {api: networking.k8s.io/v1, aliases: [networkpolicies, netpol]}
  node: {api: v1, aliases: [nodes, no]}
  persistentvolume: {api: v1, aliases: [persistentvolumes, pv]}
  persistentvolumeclaim: {api: v1, aliases: [persistentvolumeclaims, pvc]}
  pod: {api: v1, aliases: [pods, po]}
  podcertificaterequest: {api: certificates.k8s.io/v1alpha1, aliases: [podcertificaterequests]}
  poddisruptionbudget: {api: policy/v1, aliases: [poddisruptionbudgets, pdb]}
  podtemplate: {api: v1, aliases: [podtemplates]}
  priorityclass: {api: scheduling.k8s.io/v1, aliases: [priorityclasses, pc]}
  prioritylevelconfiguration:
    api: flowcontrol.apiserver.k8s.io/v1
    aliases: [prioritylevelconfigurations]
  replicaset: {api: apps/v1, aliases: [replicasets, rs]}
  replicationcontroller: {api: v1, aliases: [replicationcontrollers, rc]}
  resourceclaim: {api: resource.k8s.io/v1, aliases: [resourceclaims]}
  resourceclaimtemplate: {api: resource.k8s.io/v1, aliases: [resourceclaimtemplates]}
  resourcequota: {api: v1, aliases: [resourcequotas, quota]}
  resourceslice: {api: resource.k8s.io/v1, aliases: [resourceslices]}
  role: {api: rbac.authorization.k8s.io/v1, aliases: [roles]}
  rolebinding: {api: rbac.authorization.k8s.io/v1, aliases: [rolebindings]}
  runtimeclass: {api: node.k8s.io/v1, aliases: [runtimeclasses]}
  secret: {api: v1, aliases: [secrets]}
  selfsubjectaccessreview: {api: authorization.k8s.io/v1, aliases: [selfsubjectaccessreviews]}
  selfsubjectreview: {api: authentication.k8s.io/v1, aliases: [selfsubjectreviews]}
  selfsubjectrulesreview: {api: authorization.k8s.io/v1, aliases: [selfsubjectrulesreviews]}
  service: {api: v1, aliases: [services, svc]}
  serviceaccount: {api: v1, aliases: [serviceaccounts, sa]}
  servicecidr: {api: networking.k8s.io/v1, aliases: [servicecidrs]}
  statefulset: {api: apps/v1, aliases: [statefulsets, sts]}
  storageclass: {api: storage.k8s.io/v1, aliases: [storageclasses, sc]}
  storageversion: {api: internal.apiserver.k8s.io/v1alpha1, aliases: [storageversions]}
  storageversionmigration:
    api: storagemigration.k8s.io/v1alpha1
    aliases: [storageversionmigrations]
  subjectaccessreview: {api: authorization.k8s.io/v1, aliases: [subjectaccessreviews]}
  tokenreview: {api: authentication.k8s.io/v1, aliases: [tokenreviews]}
  validatingadmissionpolicy:
    api: admissionregistration.k8s.io/v1
    aliases: [validatingadmissionpolicies]
  validatingadmissionpolicybinding:
    api: admissionregistration.k8s.io/v1
    aliases: [validatingadmissionpolicybindings]
  validatingwebhookconfiguration:
    api: admissionregistration.k8s.io/v1
    aliases: [validatingwebhookconfigurations]
  volumeattachment: {api: storage.k8s.io/v1, aliases: [volumeattachments]}
  volumeattributesclass: {api: storage.k8s.io/v1, aliases: [volumeattributesclasses, vac]}
