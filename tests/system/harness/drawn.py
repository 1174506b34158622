"""JSON Schemas drawn at random, and values that are likely to fit a schema or only just to miss."""

import json

KEYS = ["a", "b", "A", "kind", "año", "Due date", "", "is", "x-1", "$ref", "a/b~", "😀: #"]
STRINGS = ["", "a", "ab", "abc", "A1", "1", "true", "null", "[1]", '{"a": 1}', "é😀", "a b\nc", "~"]
NUMBERS = [0, 1, 2, 3, -1, 10, 2.0, 0.5, -2.25, 7.5, 2**53 + 1]
PATTERNS = ["^a", "b$", "[0-9]", "^[a-z]*$", "^.{2}$", r"\s", "^(?!a)", r"^\u00e9", "a|1"]
TYPES = ["object", "array", "string", "integer", "number", "boolean", "null"]
NAMES = ["Node", "a/b", "x y"]


def any_value(rng, depth=2):
    kind = rng.randrange(6 if depth > 0 else 4)
    if kind < 4:
        return rng.choice([STRINGS, NUMBERS, [True, False], [None, "a", 1]][kind])
    items = [any_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return items if kind == 4 else {rng.choice(KEYS): item for item in items}


def some(rng, chance, **makers):
    return {key: make() for key, make in makers.items() if rng.random() < chance}


def keywords(rng, kind, depth):
    def inner():
        return schema(rng, depth - 1, may_refer=True)

    def count():
        return rng.randrange(4)

    def number():
        return rng.choice(NUMBERS[:-1])

    def keys():
        return rng.sample(KEYS, rng.randrange(3))

    if kind == "string":
        return some(
            rng, 0.2, minLength=count, maxLength=count, pattern=lambda: rng.choice(PATTERNS)
        )
    if kind in ("integer", "number"):
        bounds = dict.fromkeys(
            ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], number
        )
        return some(rng, 0.12, **bounds, multipleOf=lambda: rng.choice([2, 5, 0.25]))
    if kind == "array":
        made = some(rng, 0.7, items=inner)
        made |= some(rng, 0.3, prefixItems=lambda: [inner() for _ in range(rng.randint(1, 2))])
        return made | some(
            rng, 0.1, minItems=count, maxItems=count, uniqueItems=lambda: True, contains=inner
        )
    if kind != "object":
        return {}
    made = {"properties": {key: inner() for key in rng.sample(KEYS, rng.randrange(4))}}
    made["required"] = [key for key in made["properties"] if rng.random() < 0.4]
    made |= some(rng, 0.5, additionalProperties=lambda: rng.choice([False, inner()]))
    return made | some(
        rng,
        0.06,
        required=keys,
        minProperties=count,
        maxProperties=count,
        patternProperties=lambda: {each: inner() for each in rng.sample(PATTERNS, 2)},
        propertyNames=lambda: keywords(rng, "string", 0),
        dependentRequired=lambda: {rng.choice(KEYS): keys()},
        dependentSchemas=lambda: {rng.choice(KEYS): schema(rng, depth - 1)},
    )


def combinations(rng, depth, chance):
    def inner():
        return schema(rng, depth - 1)

    def several():
        return [inner() for _ in range(rng.randint(1, 3))]

    made = some(rng, chance, anyOf=several, oneOf=several)
    made |= some(rng, chance / 3, allOf=several, **{"not": inner})
    return made | (
        {"if": inner(), "then": inner(), "else": inner()} if rng.random() < chance / 3 else {}
    )


def schema(rng, depth, may_refer=False):
    """A reference stands only inside a list or an object, so that none leads straight to itself."""
    roll = rng.random()
    if roll < 0.06:
        return rng.choice([True, True, {}, False])
    if roll < 0.2 and may_refer:
        name = rng.choice(NAMES).replace("/", "~1").replace(" ", "%20")
        return {"$ref": rng.choice([f"#/$defs/{name}"] * 5 + ["#"])}
    if roll < 0.3:
        values = [any_value(rng, 1) for _ in range(3)]
        return rng.choice([{"enum": values}, {"const": values[0]}]) | some(
            rng, 0.2, type=lambda: rng.choice(TYPES)
        )
    if roll < 0.5 and depth > 0:
        return combinations(rng, depth, 0.6)
    kinds = rng.sample(TYPES + TYPES[:2] if depth > 0 else TYPES[2:], rng.choice([1, 1, 1, 2]))
    kinds = list(dict.fromkeys(kinds))
    made = {"type": kinds if len(kinds) > 1 else kinds[0]} if rng.random() < 0.9 else {}
    for kind in kinds:
        made |= keywords(rng, kind, depth)
    return made | (combinations(rng, depth, 0.08) if depth > 0 else {})


def tool_schema(rng):
    made = {"type": "object"} | keywords(rng, "object", 3) | combinations(rng, 2, 0.05)
    return made | {"$defs": {name: schema(rng, 2) for name in NAMES}}


def resolve(root, reference):
    for step in reference.split("/")[1:]:
        root = root[step.replace("%20", " ").replace("~1", "/")]
    return root


def value(rng, given, root=None, depth=6, slips=0.04, strings=STRINGS):
    """`slips` is the chance, at each part, of something that was not asked for."""
    root = given if root is None else root

    def inner(part):
        return value(rng, part, root, depth - 1, slips, strings)

    if not isinstance(given, dict) or depth < 0 or rng.random() < slips:
        return any_value(rng, 1)
    if "$ref" in given:
        return inner(resolve(root, given["$ref"]))
    if "const" in given or "enum" in given:
        return rng.choice(given.get("enum") or [given.get("const")])
    parts = [part for key in ("anyOf", "oneOf", "allOf") for part in given.get(key, [])]
    if parts and ("type" not in given or rng.random() < 0.5):
        return inner(rng.choice(parts))
    kind = given.get("type", TYPES)
    kind = kind if isinstance(kind, str) else rng.choice(kind)
    if kind == "object":
        known, rest = given.get("properties", {}), given.get("additionalProperties", True)
        keys = [key for key in known if rng.random() < 0.5] + given.get("required", [])
        keys += rng.sample(KEYS, 2) if rng.random() < (0.4 if rest else slips) else []
        return {key: inner(known.get(key, rest)) for key in keys}
    if kind == "array":
        each = given.get("prefixItems", []) + [given.get("items", True)] * 3
        return [inner(part) for part in each[: rng.randrange(4)]]
    whole = [n for n in NUMBERS if n == int(n)]
    by_kind = {"string": strings, "integer": whole, "number": NUMBERS, "boolean": [True, False]}
    return rng.choice(by_kind.get(kind, [None]))


def canonical(given):
    """Equal for what JSON Schema takes for equal: 2.0 is 2, but true is not 1."""

    def number(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    return json.dumps(json.loads(json.dumps(given), parse_float=number), sort_keys=True)
