"""An agent that asks over HTTP. Every answer is held against schema/openapi.yaml."""

import json
import re
import secrets
from functools import cache

import yaml
from jsonschema import Draft202012Validator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from harness import schemas
from harness.web import Client

OPENAPI = yaml.safe_load((schemas.FOLDER / "openapi.yaml").read_text())


@cache
def _resource(name):
    return DRAFT202012.create_resource(yaml.safe_load((schemas.FOLDER / name).read_text()))


def documented(method, target, reply):
    """Returns the reply, after checking that its status and body are described for the route."""
    path = target.partition("?")[0]
    [route] = [r for r in OPENAPI["paths"] if re.fullmatch(re.sub("{.*}", "[^/]+", r), path)]
    response = OPENAPI["paths"][route][method.lower()]["responses"][str(reply.status)]
    place = f"#/paths/{route.replace('/', '~1')}/{method.lower()}/responses/{reply.status}"
    schema = {"$ref": f"openapi.yaml{response.get('$ref', place)}/content/application~1json/schema"}
    Draft202012Validator(schema, registry=Registry(retrieve=_resource)).validate(reply.json)
    return reply


class Agent(Client):
    def send(self, method, path, body=None, headers=None):
        return documented(method, path, super().send(method, path, body, headers))

    def submit(self, body, wait=0):
        text = json.dumps(body) if isinstance(body, dict) else body
        return self.send("POST", f"/v1/requests?wait={wait}", text)

    def fetch(self, request_id, wait=0):
        return self.get(f"/v1/requests/{request_id}?wait={wait}")

    def cancel(self, request_id, wait=0):
        return self.submit({"request_id": request_id, "cancel": True}, wait)


def request(tool, parameters=None, **fields):
    named = {"request_id": secrets.token_hex(8), "tool_name": tool}
    return named | {"parameters": parameters or {}} | fields
