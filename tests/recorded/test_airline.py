"""Tool calls that a model really made, through real Kafka.

They are GPT-4o's calls in tau-bench's airline task (Sierra, MIT licence), and are kept outside this
repository, in the folder that WARDEN_TEST_DATA names.
"""

from collections import Counter

from harness.data_folder import data_file, needs_data
from harness.programs import wait_for

pytestmark = needs_data


def test_the_recorded_airline_calls_get_their_first_answers(stack):
    s = stack(data_file("acceptance/airline.yaml"), executors=0)
    s.add_user("approver1")
    calls = data_file("data/airline-calls.jsonl").read_bytes().splitlines()
    s.publish("requests.support", *calls)

    def first_answers():
        first = {r["request_id"]: r["status"] for r in reversed(s.read("results.support"))}
        return len(first) >= len(calls) and first

    statuses = Counter(wait_for(first_answers, "an answer to every call").values())
    assert statuses == {"allowed": 1047, "pending": 108, "denied": 8, "invalid": 1}
    s.run("audit", "verify")
