"""The whole path of a small read of SQL, beside `psql -c` with the same statement and login."""

import calls
from harness.shop import Shop, postgres_program
from measures.latency import medians
from measures.sandbox import PAUSE, time_program
from rows import Row

RULES = "{version: 1, include: [postgres], agents: {support: {auth: topic, tools: [sql]}}}"
QUERY = "select id, total, note from orders where customer = 2 order by id limit 10"


def measure(lab):
    shop = Shop(lab.warm_servers[1], lab.new_folder())
    lab.this_measure.callback(shop.connection.close)
    stack, count = lab.stack(RULES), lab.size(80)
    stack.settings |= shop.executor_settings()
    some = lab.write_calls([calls.call("sql", {"query": QUERY})])
    warden = lab.warden(stack, some, "s", executors=1)
    warden.ask_singly(lab.size(500), pause=0)
    argv = [postgres_program("psql"), "-X", "-o", "/dev/null", "-c", QUERY, shop.clerk]
    ours, psql = lab.alternate(
        lambda: warden.ask_singly(count, PAUSE), lambda: time_program(count, PAUSE, argv)
    )
    row = "The whole path of a small read of SQL", "seconds", medians(ours)
    yield Row(*row, "psql -c", medians(psql), at_most=1)
