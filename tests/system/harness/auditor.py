"""An auditor's own check of an export, from docs/audit.md alone. It shares nothing with warden."""

import hashlib
import json
from base64 import b64decode
from datetime import datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

NAMES = ["kind", "id", "agent", "actor", "session", "tool", "status", "rule", "approvers"]


def sha(*parts):
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()


def ms(time):
    return round(datetime.fromisoformat(time).timestamp() * 1000)


def last_member(line, name):
    return line.split(f',"{name}":', 1)[1][:-1]


def check(text, keys):
    """Returns how many events the checkpoints sign. Raises at the first fault."""
    heading, *lines, ending = text.split("\n")[:-1]
    assert (heading, ending) == ('{"format":"warden-export-v1"}', '{"end":true}')
    ends, signed, hashes, lost = {}, [], {}, {}
    erased, erased_before = set(), ""
    for line in lines:
        item = json.loads(line)
        if "record" in item:
            assert item["key"] in keys
            key = Ed25519PublicKey.from_public_bytes(b64decode(item["key"].split(":")[1]))
            message = f"warden-record-v1\n{item['key']}\n{last_member(line, 'record')}"
            key.verify(b64decode(item["signature"]), message.encode())
            if item["record"]["type"] == "erase":
                erased |= {*item["record"].get("requests", ()), *item["record"].get("events", ())}
                erased_before = max(erased_before, item["record"].get("before", ""))
            for end in item["record"]["chains"]:
                if item["record"]["type"] == "prune":
                    ends[end["chain"]] = end["length"], end["head"]
                elif item["record"]["type"] == "gap":
                    lost[end["chain"]] = range(end["length"] + 1, end["lost_to"] + 1)
                else:
                    signed.append(end)
        elif "registers" in item:
            after = item["after_seq"], item["after_chain"], item["after_hash"]
            start = item["registers"], ms(item["started_at"]), *after, item["writer"]
            ends.setdefault(item["registers"], (0, sha("warden-chain-v1", *start)))
            hashes[item["registers"]] = ends[item["registers"]][0], []
        else:
            payload, chain = last_member(line, "payload"), item["chain"]
            masked = item.get("masked")
            digests = (
                (item["payload_digest"], sha(payload))
                if masked
                else (sha(item.get("salt"), payload), "")
            )
            if item.get("erased"):
                assert (item["id"] or item["hash"]) in erased or item["at"] < erased_before
                digests = item["payload_digest"], item.get("masked_digest", "")
            length, head = ends[chain]
            fields = chain, length + 1, ms(item["at"]), *(item[name] for name in NAMES)
            assert item["hash"] == sha("warden-event-v1", head, *fields, *digests), line
            ends[chain] = length + 1, item["hash"]
            hashes[chain][1].append(item["hash"])
    covered = {}
    for end in signed:
        if end["length"] in lost.get(end["chain"], ()):
            continue
        pruned, found = hashes[end["chain"]]
        if end["length"] > pruned:
            assert found[end["length"] - pruned - 1] == end["head"]
            covered[end["chain"]] = max(covered.get(end["chain"], 0), end["length"] - pruned)
    return sum(covered.values())
