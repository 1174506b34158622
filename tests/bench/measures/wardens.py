"""Two wardens on four partitions, which share the machine's cores, beside one on one."""

from guards import rates
from harness.programs import wait_for
from lab import AIRLINE
from rows import Row


def measure(lab):
    stack = lab.stack(AIRLINE)
    stack.run("topics", "--create", "--partitions", 4)
    pair, admin = lab.warden(stack, wardens=2), stack.kafka.admin()

    def both_have_partitions():
        [described] = admin.describe_consumer_groups([stack.topic("intake")]).values()
        shares = [member.assignment.topic_partitions for member in described.result().members]
        return len(shares) == 2 and all(shares)

    wait_for(both_have_partitions)
    two, one = lab.drain_by_turns(pair, lab.warden())
    yield Row("Two wardens on four partitions", "a second", rates(two), "one on one", rates(one))
