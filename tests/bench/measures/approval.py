"""From the approver's HTTP call to the result of the job `true` on Kafka."""

from measures.latency import medians
from measures.path import running_true
from measures.sandbox import PAUSE
from rows import Row


def measure(lab):
    warden = running_true(lab, "ask")
    stack = warden.stack
    [first] = stack.sql("SELECT id FROM requests WHERE status = 'pending'")
    stack.run("approvals", "approve", first["id"], settings={"token": warden.token})
    env = {"WARDEN_URL": stack.url, "WARDEN_TOKEN": warden.token}
    [rounds] = lab.alternate(lambda: warden.ask_singly(lab.size(30), PAUSE, "s", env))
    yield Row("An approval's click to the result of `true`", "seconds", medians(rounds))
