"""Two approvers, who watch the inbox and decide through the API."""

import json
import random
import threading
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from chaos.checker import Decision

ANN, BOB = ("ann", "approve"), ("bob", "approve")
# What they do with a request, in order. Ann twice is not two people.
PLANS = [[ANN, BOB]] * 5 + [[("bob", "deny")], [ANN, ("bob", "deny")], [ANN, ANN], []]


class People(threading.Thread):
    def __init__(self, stack, door, seed, plans=PLANS):
        super().__init__(daemon=True)
        self.door, self.seed, self.choices = door, seed, plans
        self.tokens = {name: stack.add_user(name) for name in ("ann", "bob")}
        self.decisions, self._plans = [], {}
        self._done = threading.Event()
        self.start()

    def _call(self, person, method, path):
        """The status and the answer; 503 if there was none."""
        try:
            with closing(HTTPConnection(self.door, timeout=2)) as connection:
                headers = {"Authorization": f"Bearer {self.tokens[person]}"}
                connection.request(method, path, headers=headers)
                reply = connection.getresponse()
                return reply.status, json.load(reply)
        except (OSError, HTTPException, ValueError):
            return 503, {}

    def _decide(self, waiting):
        """A decision that got no answer is sent again in the next round."""
        name = waiting["request_id"]
        if name not in self._plans:
            self._plans[name] = list(random.Random(f"{name} {self.seed}").choice(self.choices))
        plan = self._plans[name]
        while plan:
            person, verb = plan[0]
            status, _ = self._call(person, "POST", f"/v1/approvals/{waiting['id']}/{verb}")
            self.decisions.append(Decision(name, person, verb, counted=status == 200))
            if status >= 500:
                return
            plan.pop(0)

    def run(self):
        while not self._done.wait(0.3):
            for waiting in self._call("ann", "GET", "/v1/approvals")[1].get("approvals", []):
                self._decide(waiting)

    def close(self):
        self._done.set()
        self.join()
