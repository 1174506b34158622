# The flags of helm 3.19. docs/commands.md has the format.
program: helm
syntax: pflag

sets:
  fetching:
    switches: [devel, insecure-skip-tls-verify, pass-credentials, plain-http, verify]
    values: [ca-file, cert-file, key-file, keyring, password, repo, username, version]
  values:
    switches: [skip-schema-validation]
    values: [set, set-file, set-json, set-literal, set-string, values -f]
  installing:
    switches: [atomic, create-namespace, dependency-update, disable-openapi-validation, enable-dns,
               force, hide-notes, no-hooks, render-subchart-notes, skip-crds, take-ownership, wait,
               wait-for-jobs]
    values: [description, labels -l, post-renderer, post-renderer-args, timeout]
    optional_values: [dry-run]

switches: [debug, help -h, kube-insecure-skip-tls-verify]
values: [burst-limit, kube-apiserver, kube-as-group, kube-as-user, kube-ca-file, kube-context,
         kube-tls-server-name, kube-token, kubeconfig, namespace -n, qps, registry-config,
         repository-cache, repository-config]
harmless: [help]
# Not namespace: it is always given, and the last reading of it counts.
early: [burst-limit, debug, kube-apiserver, kube-as-group, kube-as-user, kube-ca-file, kube-context,
        kube-insecure-skip-tls-verify, kube-tls-server-name, kube-token, kubeconfig, qps,
        registry-config, repository-cache, repository-config]
defaults: {namespace: default}

subcommands:
  completion:
    subcommands:
      bash:
        switches: [no-descriptions]
      fish:
        switches: [no-descriptions]
      powershell:
        switches: [no-descriptions]
      zsh:
        switches: [no-descriptions]
  create:
    values: [starter -p]
  dependency:
    aliases: [dep, dependencies]
    subcommands:
      build:
        switches: [insecure-skip-tls-verify, plain-http, skip-refresh, verify]
        values: [ca-file, cert-file, key-file, keyring, password, username]
      list:
        aliases: [ls]
        values: [max-col-width]
      update:
        aliases: [up]
        switches: [insecure-skip-tls-verify, plain-http, skip-refresh, verify]
        values: [ca-file, cert-file, key-file, keyring, password, username]
  env: {}
  get:
    subcommands:
      all:
        values: [revision, template]
      hooks:
        values: [revision]
      manifest:
        values: [revision]
      metadata:
        values: [output -o, revision]
      notes:
        values: [revision]
      values:
        switches: [all -a]
        values: [output -o, revision]
  help: {}
  history:
    aliases: [hist]
    values: [max, output -o]
  install:
    use: [fetching, values, installing]
    switches: [generate-name -g, hide-secret, replace]
    values: [name-template, output -o]
  lint:
    use: [values]
    switches: [quiet, strict, with-subcharts]
    values: [kube-version]
  list:
    aliases: [ls]
    switches: [all -a, all-namespaces -A, date -d, deployed, failed, no-headers, pending,
               reverse -r, short -q, superseded, uninstalled, uninstalling]
    values: [filter -f, max -m, offset, output -o, selector -l, time-format]
    harmless: [no-headers]
  package:
    switches: [dependency-update -u, insecure-skip-tls-verify, plain-http, sign]
    values: [app-version, ca-file, cert-file, destination -d, key, key-file, keyring,
             passphrase-file, password, username, version]
  plugin:
    subcommands:
      install:
        aliases: [add]
        values: [version]
      list:
        aliases: [ls]
      uninstall:
        aliases: [rm, remove]
      update:
        aliases: [up]
  pull:
    aliases: [fetch]
    use: [fetching]
    switches: [prov, untar]
    values: [destination -d, untardir]
  push:
    switches: [insecure-skip-tls-verify, plain-http]
    values: [ca-file, cert-file, key-file, password, username]
  registry:
    subcommands:
      login:
        switches: [insecure, password-stdin, plain-http]
        values: [ca-file, cert-file, key-file, password -p, username -u]
      logout: {}
  repo:
    subcommands:
      add:
        switches: [allow-deprecated-repos, force-update, insecure-skip-tls-verify, no-update,
                   pass-credentials, password-stdin]
        values: [ca-file, cert-file, key-file, password, username]
      index:
        switches: [json]
        values: [merge, url]
      list:
        aliases: [ls]
        values: [output -o]
      remove:
        aliases: [rm]
      update:
        aliases: [up]
        switches: [fail-on-repo-update-fail]
  rollback:
    switches: [cleanup-on-fail, dry-run, force, no-hooks, recreate-pods, wait, wait-for-jobs]
    values: [history-max, timeout]
  search:
    subcommands:
      hub:
        switches: [fail-on-no-result, list-repo-url]
        values: [endpoint, max-col-width, output -o]
      repo:
        switches: [devel, fail-on-no-result, regexp -r, versions -l]
        values: [max-col-width, output -o, version]
  show:
    aliases: [inspect]
    subcommands:
      all:
        use: [fetching]
      chart:
        use: [fetching]
      crds:
        use: [fetching]
      readme:
        use: [fetching]
      values:
        use: [fetching]
        values: [jsonpath]
  status:
    switches: [show-desc, show-resources]
    values: [output -o, revision]
  template:
    use: [fetching, values, installing]
    switches: [generate-name -g, include-crds, is-upgrade, release-name, replace, skip-tests,
               validate]
    values: [api-versions -a, kube-version, name-template, output-dir, show-only -s]
  test:
    switches: [hide-notes, logs]
    values: [filter, timeout]
  uninstall:
    aliases: [del, delete, un]
    switches: [dry-run, ignore-not-found, keep-history, no-hooks, wait]
    values: [cascade, description, timeout]
  upgrade:
    use: [fetching, values, installing]
    switches: [cleanup-on-fail, hide-secret, install -i, reset-then-reuse-values, reset-values,
               reuse-values]
    values: [history-max, output -o]
  verify:
    values: [keyring]
  version:
    switches: [short]
    values: [template]
