"""The schemas in schema/. Stack.read() holds every message that a test reads against its own."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

FOLDER = Path(__file__).parents[3] / "schema"
OF_TOPIC = {"results": "result", "alerts": "alert", "jobs": "job", "outcomes": "outcome"}
OF_TOPIC["audit"] = "event"


def _closed(schema):
    """The published schemas admit new members. Here a member that they do not list is a fault."""
    if schema.get("type") != "object" or "properties" not in schema:
        return schema
    members = {name: _closed(member) for name, member in schema["properties"].items()}
    return {"additionalProperties": False} | schema | {"properties": members}


def _load(name):
    schema = json.loads((FOLDER / name).read_text())
    Draft202012Validator.check_schema(schema)
    return schema if name == "request.schema.json" else _closed(schema)


@cache
def validator(message):
    registry = Registry(retrieve=cache(lambda name: Resource.from_contents(_load(name))))
    return Draft202012Validator(_load(f"{message}.schema.json"), registry=registry)


@cache
def parse(topic, value):
    message = json.loads(value)
    if name := OF_TOPIC.get(topic.partition(".")[0]):
        validator(name).validate(message)
    return message
