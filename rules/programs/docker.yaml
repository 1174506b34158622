# The flags of the docker 28.2 client, without plug-ins such as compose and buildx.
# docs/commands.md has the format.
program: docker
syntax: pflag

leading:
  switches: [debug -D, tls, tlsverify, version -v]
  values: [config, context -c, host -H, log-level -l, tlscacert, tlscert, tlskey]

sets:
  container:
    switches: [disable-content-trust, init, interactive -i, no-healthcheck, oom-kill-disable,
               privileged, publish-all -P, quiet -q, read-only, rm, tty -t, use-api-socket]
    values: [add-host, annotation, attach -a, blkio-weight, blkio-weight-device, cap-add, cap-drop,
             cgroup-parent, cgroupns, cidfile, cpu-count, cpu-percent, cpu-period, cpu-quota,
             cpu-rt-period, cpu-rt-runtime, cpu-shares -c, cpus, cpuset-cpus, cpuset-mems, device,
             device-cgroup-rule, device-read-bps, device-read-iops, device-write-bps,
             device-write-iops, dns, dns-option --dns-opt, dns-search, domainname, entrypoint,
             env -e, env-file, expose, gpus, group-add, health-cmd, health-interval, health-retries,
             health-start-interval, health-start-period, health-timeout, hostname -h,
             io-maxbandwidth, io-maxiops, ip, ip6, ipc, isolation, kernel-memory, label -l,
             label-file, link, link-local-ip, log-driver, log-opt, mac-address, memory -m,
             memory-reservation, memory-swap, memory-swappiness, mount, name, network --net,
             network-alias --net-alias, oom-score-adj, pid, pids-limit, platform, publish -p, pull,
             restart, runtime, security-opt, shm-size, stop-signal, stop-timeout, storage-opt,
             sysctl, tmpfs, ulimit, user -u, userns, uts, volume -v, volume-driver, volumes-from,
             workdir -w]
  service:
    switches: [detach -d, init, no-healthcheck, no-resolve-image, quiet -q, read-only, tty -t,
               with-registry-auth]
    values: [cap-add, cap-drop, credential-spec, endpoint-mode, entrypoint, health-cmd,
             health-interval, health-retries, health-start-interval, health-start-period,
             health-timeout, hostname, isolation, limit-cpu, limit-memory, limit-pids, log-driver,
             log-opt, max-concurrent, oom-score-adj, replicas, replicas-max-per-node, reserve-cpu,
             reserve-memory, restart-condition, restart-delay, restart-max-attempts, restart-window,
             rollback-delay, rollback-failure-action, rollback-max-failure-ratio, rollback-monitor,
             rollback-order, rollback-parallelism, stop-grace-period, stop-signal, update-delay,
             update-failure-action, update-max-failure-ratio, update-monitor, update-order,
             update-parallelism, user -u, workdir -w]

switches: [help -h]
harmless: [help]

subcommands:
  checkpoint:
    subcommands:
      create:
        switches: [leave-running]
        values: [checkpoint-dir]
      ls:
        aliases: [list]
        values: [checkpoint-dir]
      rm:
        aliases: [remove]
        values: [checkpoint-dir]
  config:
    subcommands:
      create:
        values: [label -l, template-driver]
      inspect:
        switches: [pretty]
        values: [format -f]
      ls:
        aliases: [list]
        switches: [quiet -q]
        values: [filter -f, format]
      rm:
        aliases: [remove]
  container:
    subcommands:
      attach:
        switches: [no-stdin, sig-proxy]
        values: [detach-keys]
      commit:
        flags_first: true
        switches: [pause -p]
        values: [author -a, change -c, message -m]
      cp:
        switches: [archive -a, follow-link -L, quiet -q]
      create:
        flags_first: true
        use: [container]
      diff: {}
      exec:
        flags_first: true
        switches: [detach -d, interactive -i, privileged, tty -t]
        values: [detach-keys, env -e, env-file, user -u, workdir -w]
      export:
        values: [output -o]
      inspect:
        switches: [size -s]
        values: [format -f]
      kill:
        values: [signal -s]
      logs:
        switches: [details, follow -f, timestamps -t]
        values: [since, tail -n, until]
      ls:
        aliases: [list, ps]
        switches: [all -a, latest -l, no-trunc, quiet -q, size -s]
        values: [filter -f, format, last -n]
        harmless: [no-trunc]
      pause: {}
      port: {}
      prune:
        switches: [force -f]
        values: [filter]
      rename: {}
      restart:
        values: [signal -s, timeout -t]
      rm:
        aliases: [remove]
        switches: [force -f, link -l, volumes -v]
      run:
        flags_first: true
        use: [container]
        switches: [detach -d, sig-proxy]
        values: [detach-keys]
      start:
        switches: [attach -a, interactive -i]
        values: [checkpoint, checkpoint-dir, detach-keys]
      stats:
        switches: [all -a, no-stream, no-trunc]
        values: [format]
        harmless: [no-trunc]
      stop:
        values: [signal -s, timeout -t]
      top:
        flags_first: true
      unpause: {}
      update:
        values: [blkio-weight, cpu-period, cpu-quota, cpu-rt-period, cpu-rt-runtime, cpu-shares -c,
                 cpus, cpuset-cpus, cpuset-mems, memory -m, memory-reservation, memory-swap,
                 pids-limit, restart]
      wait: {}
  context:
    subcommands:
      create:
        values: [description, docker, from]
      export: {}
      import: {}
      inspect:
        values: [format -f]
      ls:
        aliases: [list]
        switches: [quiet -q]
        values: [format]
      rm:
        aliases: [remove]
        switches: [force -f]
      show: {}
      update:
        values: [description, docker]
      use: {}
  image:
    subcommands:
      build:
        switches: [compress, disable-content-trust, force-rm, no-cache, pull, quiet -q, rm, squash]
        values: [add-host, build-arg, cache-from, cgroup-parent, cpu-period, cpu-quota,
                 cpu-shares -c, cpuset-cpus, cpuset-mems, file -f, iidfile, isolation, label,
                 memory -m, memory-swap, network, platform, security-opt, shm-size, tag -t, target,
                 ulimit]
      history:
        switches: [human -H, no-trunc, quiet -q]
        values: [format, platform]
        harmless: [no-trunc]
      import:
        values: [change -c, message -m, platform]
      inspect:
        values: [format -f, platform]
      load:
        switches: [quiet -q]
        values: [input -i, platform]
      ls:
        aliases: [list]
        switches: [all -a, digests, no-trunc, quiet -q, tree]
        values: [filter -f, format]
        harmless: [no-trunc]
      prune:
        switches: [all -a, force -f]
        values: [filter]
      pull:
        switches: [all-tags -a, disable-content-trust, quiet -q]
        values: [platform]
      push:
        switches: [all-tags -a, disable-content-trust, quiet -q]
        values: [platform]
      rm:
        aliases: [remove]
        switches: [force -f, no-prune]
        values: [platform]
      save:
        values: [output -o, platform]
      tag:
        flags_first: true
  inspect:
    switches: [size -s]
    values: [format -f, type]
  login:
    switches: [password-stdin]
    values: [password -p, username -u]
  logout: {}
  manifest:
    subcommands:
      annotate:
        values: [arch, os, os-features, os-version, variant]
      create:
        switches: [amend -a, insecure]
      inspect:
        switches: [insecure, verbose -v]
      push:
        switches: [insecure, purge -p]
      rm: {}
  network:
    subcommands:
      connect:
        values: [alias, driver-opt, gw-priority, ip, ip6, link, link-local-ip]
      create:
        switches: [attachable, config-only, ingress, internal, ipv4, ipv6]
        values: [aux-address, config-from, driver -d, gateway, ip-range, ipam-driver, ipam-opt,
                 label, opt -o, scope, subnet]
      disconnect:
        switches: [force -f]
      inspect:
        switches: [verbose -v]
        values: [format -f]
      ls:
        aliases: [list]
        switches: [no-trunc, quiet -q]
        values: [filter -f, format]
        harmless: [no-trunc]
      prune:
        switches: [force -f]
        values: [filter]
      rm:
        aliases: [remove]
        switches: [force -f]
  node:
    subcommands:
      demote: {}
      inspect:
        switches: [pretty]
        values: [format -f]
      ls:
        aliases: [list]
        switches: [quiet -q]
        values: [filter -f, format]
      promote: {}
      ps:
        switches: [no-resolve, no-trunc, quiet -q]
        values: [filter -f, format]
        harmless: [no-trunc]
      rm:
        aliases: [remove]
        switches: [force -f]
      update:
        values: [availability, label-add, label-rm, role]
  plugin:
    subcommands:
      create:
        switches: [compress]
      disable:
        switches: [force -f]
      enable:
        values: [timeout]
      inspect:
        values: [format -f]
      install:
        switches: [disable, disable-content-trust, grant-all-permissions]
        values: [alias]
      ls:
        aliases: [list]
        switches: [no-trunc, quiet -q]
        values: [filter -f, format]
        harmless: [no-trunc]
      push:
        switches: [disable-content-trust]
      rm:
        aliases: [remove]
        switches: [force -f]
      set: {}
      upgrade:
        switches: [disable-content-trust, grant-all-permissions, skip-remote-check]
  search:
    switches: [no-trunc]
    values: [filter -f, format, limit]
    harmless: [no-trunc]
  secret:
    subcommands:
      create:
        values: [driver -d, label -l, template-driver]
      inspect:
        switches: [pretty]
        values: [format -f]
      ls:
        aliases: [list]
        switches: [quiet -q]
        values: [filter -f, format]
      rm:
        aliases: [remove]
  service:
    subcommands:
      create:
        flags_first: true
        use: [service]
        values: [config, constraint, container-label, dns, dns-option, dns-search, env -e, env-file,
                 generic-resource, group, host, label -l, mode, mount, name, network,
                 placement-pref, publish -p, secret, sysctl, ulimit]
      inspect:
        switches: [pretty]
        values: [format -f]
      logs:
        switches: [details, follow -f, no-resolve, no-task-ids, no-trunc, raw, timestamps -t]
        values: [since, tail -n]
        harmless: [no-trunc]
      ls:
        aliases: [list]
        switches: [quiet -q]
        values: [filter -f, format]
      ps:
        switches: [no-resolve, no-trunc, quiet -q]
        values: [filter -f, format]
        harmless: [no-trunc]
      rm:
        aliases: [remove]
      rollback:
        switches: [detach -d, quiet -q]
      scale:
        switches: [detach -d]
      update:
        use: [service]
        switches: [force, rollback]
        values: [args, config-add, config-rm, constraint-add, constraint-rm, container-label-add,
                 container-label-rm, dns-add, dns-option-add, dns-option-rm, dns-rm, dns-search-add,
                 dns-search-rm, env-add, env-rm, generic-resource-add, generic-resource-rm,
                 group-add, group-rm, host-add, host-rm, image, label-add, label-rm, mount-add,
                 mount-rm, network-add, network-rm, placement-pref-add, placement-pref-rm,
                 publish-add, publish-rm, secret-add, secret-rm, sysctl-add, sysctl-rm, ulimit-add,
                 ulimit-rm]
  stack:
    subcommands:
      config:
        switches: [skip-interpolation]
        values: [compose-file -c]
      deploy:
        aliases: [up]
        switches: [detach -d, prune, quiet -q, with-registry-auth]
        values: [compose-file -c, resolve-image]
      ls:
        aliases: [list]
        values: [format]
      ps:
        switches: [no-resolve, no-trunc, quiet -q]
        values: [filter -f, format]
        harmless: [no-trunc]
      rm:
        aliases: [remove, down]
        switches: [detach -d]
      services:
        switches: [quiet -q]
        values: [filter -f, format]
  swarm:
    subcommands:
      ca:
        switches: [detach -d, quiet -q, rotate]
        values: [ca-cert, ca-key, cert-expiry, external-ca]
      init:
        switches: [autolock, force-new-cluster]
        values: [advertise-addr, availability, cert-expiry, data-path-addr, data-path-port,
                 default-addr-pool, default-addr-pool-mask-length, dispatcher-heartbeat,
                 external-ca, listen-addr, max-snapshots, snapshot-interval, task-history-limit]
      join:
        values: [advertise-addr, availability, data-path-addr, listen-addr, token]
      join-token:
        switches: [quiet -q, rotate]
      leave:
        switches: [force -f]
      unlock: {}
      unlock-key:
        switches: [quiet -q, rotate]
      update:
        switches: [autolock]
        values: [cert-expiry, dispatcher-heartbeat, external-ca, max-snapshots, snapshot-interval,
                 task-history-limit]
  system:
    subcommands:
      df:
        switches: [verbose -v]
        values: [format]
      events:
        values: [filter -f, format, since, until]
      info:
        values: [format -f]
      prune:
        switches: [all -a, force -f, volumes]
        values: [filter]
  trust:
    subcommands:
      inspect:
        switches: [pretty]
      key:
        subcommands:
          generate:
            values: [dir]
          load:
            values: [name]
      revoke:
        switches: [yes -y]
      sign:
        switches: [local]
      signer:
        subcommands:
          add:
            values: [key]
          remove:
            switches: [force -f]
  version:
    values: [format -f]
  volume:
    subcommands:
      create:
        values: [availability, driver -d, group, label, limit-bytes, opt -o, required-bytes, scope,
                 secret, sharing, topology-preferred, topology-required, type]
      inspect:
        values: [format -f]
      ls:
        aliases: [list]
        switches: [cluster, quiet -q]
        values: [filter -f, format]
      prune:
        switches: [all -a, force -f]
        values: [filter]
      rm:
        aliases: [remove]
        switches: [force -f]
      update:
        values: [availability]
  builder:
    subcommands:
      prune:
        switches: [all -a, force -f]
        values: [filter, keep-storage]
      build: {same_as: image build}

  attach: {same_as: container attach}
  build: {same_as: image build}
  commit: {same_as: container commit}
  cp: {same_as: container cp}
  create: {same_as: container create}
  diff: {same_as: container diff}
  events: {same_as: system events}
  exec: {same_as: container exec}
  export: {same_as: container export}
  history: {same_as: image history}
  images: {same_as: image ls}
  import: {same_as: image import}
  info: {same_as: system info}
  kill: {same_as: container kill}
  load: {same_as: image load}
  logs: {same_as: container logs}
  pause: {same_as: container pause}
  port: {same_as: container port}
  ps: {same_as: container ls}
  pull: {same_as: image pull}
  push: {same_as: image push}
  rename: {same_as: container rename}
  restart: {same_as: container restart}
  rm: {same_as: container rm}
  rmi: {same_as: image rm}
  run: {same_as: container run}
  save: {same_as: image save}
  start: {same_as: container start}
  stats: {same_as: container stats}
  stop: {same_as: container stop}
  tag: {same_as: image tag}
  top: {same_as: container top}
  unpause: {same_as: container unpause}
  update: {same_as: container update}
  wait: {same_as: container wait}
