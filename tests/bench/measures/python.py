"""A line of Python in a sandbox that was built ahead."""

from measures.latency import medians
from measures.sandbox import BUBBLEWRAP, PAUSE, time_executor, time_program
from rows import Row

WORDS = ["/usr/bin/python3", "-c", "print(1+1, file=open('/dev/null', 'w'))"]


def measure(lab):
    count = lab.size(25)
    ours, bubblewrap = lab.alternate(
        lambda: time_executor(count, PAUSE, WORDS),
        lambda: time_program(count, PAUSE, BUBBLEWRAP + WORDS),
    )
    what = "A line of Python in a sandbox"
    yield Row(what, "seconds", medians(ours), "bubblewrap", medians(bubblewrap))
