# Python: compute freely, in a sandbox with no network and none of the host's data.
# The sandbox is the wall. The rules on imports and calls are tripwires, which code can evade.
version: 1

tools:
  python:
    description: Run a Python script, and get what it prints. It has no network.
    parameters:
      code: {type: string, max_length: 100000}
    run: {kind: code, language: python, source: '${code}'}
    sandbox: {time: 30s, memory: 512MiB, processes: 16}

rules:
  - id: python/compute
    tool: python
    then: allow
    examples:
      match: [{code: 'print(6 * 7)'}]

  - id: python/no-way-out
    tool: python
    when:
      code:
        imports: [subprocess, pty, ctypes, cffi, socket, ssl, http.client, urllib.request, requests,
                  httpx, ftplib, smtplib]
        calls: [os.system, os.popen, os.fork, os.posix_spawn, os.posix_spawnp, os.execl, os.execlp,
                os.execv, os.execve, os.execvp]
    then: deny
    alert: true
    reason: Code may not start programs or open connections.

  - id: python/hidden-code
    tool: python
    when:
      code: {calls: [eval, exec, compile, pickle.load, pickle.loads, marshal.loads]}
    then: ask
    reason: This runs code that the check cannot read.
