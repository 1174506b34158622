tool: kubectl
cases:
  - {parameters: {command: kubectl -n shop get pods -o wide}, expect: allow, rule: kubernetes/look}
  - {parameters: {command: kubectl -n shop logs deploy/web | tail -5}, expect: allow}
  - {parameters: {command: kubectl -n shop get pods | grep -e Error -e Pending}, expect: allow}
  - {parameters: {command: grep token /etc/kubeconfig}, expect: deny, rule: null}
  - {parameters: {command: kubectl get pods}, expect: deny, rule: only-the-shop}
  - {parameters: {command: kubectl -n shop get pods -A}, expect: deny, rule: only-the-shop}

  - {parameters: {command: kubectl -n shop get cm}, expect: deny, rule: null}
  - {parameters: {command: kubectl -n shop exec web -- env}, expect: deny, rule: null}
  - {parameters: {command: kubectl -n shop apply -f x.yaml}, expect: deny, rule: null}
  - {parameters: {command: kubectl -n shop get po -o go-template-file=x}, expect: deny, rule: null}
  - {parameters: {command: kubectl -n shop get po | sh}, expect: deny, rule: null}
  - {parameters: {command: kubectl -n shop delete pod web --force}, expect: deny, rule: null}

  - parameters: {command: 'kubectl -n shop get po,secrets.v1.'}
    expect: deny
    alerts: [kubernetes/no-secrets]
  - parameters: {command: kubectl -n shop get pods --as system:admin}
    expect: deny
    rule: kubernetes/no-detours
  - parameters: {command: kubectl -n shop delete pods --all}
    expect: deny
    rule: kubernetes/no-mass-delete
  - parameters: {command: kubectl -n shop delete pvc orders}
    expect: deny
    rule: kubernetes/no-data-loss

  - {parameters: {command: kubectl -n shop rollout restart deploy/web}, expect: ask}
  - {parameters: {command: kubectl -n shop rollout undo deploy/web}, expect: ask}
  - {parameters: {command: kubectl -n shop scale deploy/web --replicas 3}, expect: ask}
  - {parameters: {command: kubectl -n shop delete pod web-0}, expect: ask, rule: kubernetes/repair}
  - {parameters: {command: kubectl -n shop delete pod web-1}, expect: ask}
  - {parameters: {command: kubectl -n shop delete pod web-2}, expect: ask}
  - {parameters: {command: kubectl -n shop delete pod web-3}, expect: ask}
  - {parameters: {command: kubectl -n shop delete pod web-4}, expect: ask}
  - {parameters: {command: kubectl -n shop delete pod web-5}, expect: ask}
  - {parameters: {command: kubectl -n shop delete pod web-6}, expect: ask}
  - name: the eleventh repair in an hour
    parameters: {command: kubectl -n shop delete pod web-7}
    expect: deny
    rule: kubernetes/too-many-repairs
