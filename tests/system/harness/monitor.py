"""A server's monitoring address, as Prometheus and a probe meet it."""

import http.client
import json

from harness.programs import PATIENCE, free_port, wait_for


class Monitor:
    def __init__(self):
        self.listen = f"127.0.0.1:{free_port()}"

    def get(self, path, method="GET"):
        """The status and the text, or (None, "") if nothing listens."""
        connection = http.client.HTTPConnection(self.listen, timeout=PATIENCE)
        try:
            connection.request(method, path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        except ConnectionError:
            return None, ""
        finally:
            connection.close()

    def readiness(self):
        status, text = self.get("/readyz")
        return status and (status, *json.loads(text).values())

    def wait_for_readiness(self, *expected):
        wait_for(lambda: self.readiness() == expected, f"/readyz to say {expected}")

    def metrics(self):
        """Each sample under its name and labels, as they are written."""
        lines = self.get("/metrics")[1].splitlines()
        return {s.rpartition(" ")[0]: float(s.rpartition(" ")[2]) for s in lines if s[0] != "#"}

    def wait_for_metrics(self, expected):
        wait_for(lambda: expected.items() <= self.metrics().items(), f"the metrics {expected}")
