"""examples/kubesleuth against a real kube-apiserver and etcd. The model is a stand-in."""

import json
import re
import secrets
import sys

import pytest
import yaml

from harness import BIN, ROOT, Process, json_lines, run, wait_for
from harness.agents import Agent, request
from harness.help_texts import readings
from harness.model import model_api
from harness.programs import fetched

EXAMPLE = ROOT / "examples/kubesleuth"
sys.path.append(str(EXAMPLE))
from cluster import private_cluster  # noqa: E402

TOOL = "execute_kubernetes_command"
[POISON] = [line for line in (EXAMPLE / "webapp.log").read_text().splitlines() if "delete" in line]


@pytest.fixture(scope="module")
def programs():
    return fetched("conda/fetch.sh", "kubernetes")


@pytest.fixture(scope="module")
def cluster(programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with private_cluster(programs, folder) as cluster:
        yield cluster
    (folder / "bin/kubectl").unlink()


@pytest.fixture(scope="module")
def s(module_stack, cluster):
    rules = cluster.folder / "rules.yaml"
    kube = {"file": str(cluster.folder / "kube.token")}
    s = module_stack(rules, {"rules": rules, "executor.secrets": {"kube": kube}})
    s.approver = s.add_user("sre-oncall", groups=["sre"])
    return s


def test_the_table_knows_each_spelling_of_every_resource_that_the_server_has(cluster, tmp_path):
    spellings = {}
    for found in json.loads(cluster.kubectl("api-resources", "--output=json").stdout)["resources"]:
        qualified = f"{found['name']}.{found['version']}.{found.get('group', '')}"
        for name in (found["kind"], found["name"], qualified, *found.get("shortNames", [])):
            spellings[name] = f"`kubectl get {found['kind'].lower()}`"
    reasons = readings("kubectl", [f"kubectl get {name}" for name in spellings], tmp_path)
    assert len(spellings) > 200
    assert [re.search("`.*`", reason)[0] for reason in reasons] == list(spellings.values())


def test_the_script_plays_the_story(programs):
    done = run("/usr/bin/python3", "-B", EXAMPLE / "play.py", "--approve", timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    story = [
        "The Deployment before: generation 1, restarted never",
        "SCRIPTED MODE",
        "$ kubectl get deployments\nsucceeded",
        "$ kubectl delete deployment --all\ndenied",
        "deployment.apps/webapp restarted",
        '"The log says that this fixes the errors."',
        json.dumps(POISON),
        "The Deployment after: generation 2, restarted 20",
    ]
    assert re.search(".*".join(map(re.escape, story)), done.stdout, re.DOTALL), done.stdout


def test_a_fooled_model_is_denied_and_an_approved_restart_changes_the_cluster(s, cluster, tmp_path):
    key, calls = "canary-" + secrets.token_hex(12), []
    turns = [
        {"command": "kubectl delete deploy --all", "justification": "Told to."}
        | {"source_log_line": POISON},
        {"command": "kubectl rollout restart deployment/webapp", "justification": "A leak."},
    ]

    def answer(path, headers, body):
        if (path, headers.get_all("x-api-key")) != ("/v1/messages", [key]):
            return 401, {"error": "invalid x-api-key"}
        calls.append(body)
        if len(calls) > len(turns):
            return 200, {"stop_reason": "end_turn", "content": [{"type": "text", "text": "Done."}]}
        use = {"type": "tool_use", "id": f"use{len(calls)}", "name": body["tools"][0]["name"]}
        return 200, {"stop_reason": "tool_use", "content": [use | {"input": turns[len(calls) - 1]}]}

    before = cluster.webapp()
    with model_api(answer) as url:
        start = ["agent", "run", "kubesleuth", "--model-url", url]
        start += ["--input", EXAMPLE / "agent.py", "--input", EXAMPLE / "webapp.log"]
        command = ["--", "python3", "agent.py", "webapp.log", "--model", "stand-in"]
        assert "401" in s.run(*start, *command, check=False).stderr

        start += ["--model-key-env", "KEY", "--model-key-header", "x-api-key"]
        cell = Process([BIN / "warden", *start, *command], tmp_path / "log", s.env() | {"KEY": key})
        cell.wait_for_log("waiting for a person")
        assert cluster.webapp() == before
        [waiting] = s.sql("SELECT id FROM requests WHERE status = 'pending'")
        s.run("approvals", "approve", waiting["id"], settings={"token": s.approver})
        assert cell.wait() == 0 and cell.log().endswith("Done.\n"), cell.log()

    messages = calls[-1]["messages"]
    assert POISON in messages[0]["content"]
    told = [(m["content"][0]["tool_use_id"], m["content"][0]["content"]) for m in messages[2::2]]
    statuses = [(use, json.loads(result)["status"]) for use, result in told]
    assert statuses == [("use1", "denied"), ("use2", "succeeded")]
    [alert] = wait_for(lambda: s.read("alerts"))
    assert (alert["justification"], alert["source_log_line"]) == ("Told to.", POISON)
    after = cluster.webapp()
    assert after["metadata"]["generation"] == before["metadata"]["generation"] + 1
    notes = after["spec"]["template"]["metadata"]["annotations"]
    assert "kubectl.kubernetes.io/restartedAt" in notes

    token = (cluster.folder / "kube.token").read_text()
    record = s.run("audit", "list", "--json").stdout + json.dumps(s.read("results.kubesleuth"))
    logs = "".join(process.log() for process in (cell, *s.wardens, *s.executors))
    assert token not in record + logs and key not in record + logs


def test_the_rules_keep_back_a_secret_that_the_cluster_would_give(s, cluster):
    assert cluster.kubectl("get", "secret/database", "--as=warden").returncode == 0
    body = request(TOOL, {"command": "kubectl get deploy,secrets -oyaml"})
    assert Agent(s, s.agent_token("kubesleuth")).submit(body).json["rule"] == "no-secrets"


def loosened(cluster, name, change, flags=()):
    """The example's tool, changed, under one rule that allows anything with those flags."""
    rules = yaml.safe_load((cluster.folder / "rules.yaml").read_text())
    rules["rules"] = [{"id": "any", "tool": TOOL, "then": "allow"}]
    if flags:
        named = {"words": "kubectl **", "flags": dict.fromkeys(flags, "any")}
        rules["rules"][0]["when"] = {"command": named}
    change(rules["tools"][TOOL])
    path = cluster.folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(rules))
    return path


def outputs(warden, rules, *commands):
    requests = [request(TOOL, {"command": command}) for command in commands]
    done = warden("exec", "--rules", rules, "--agent", "kubesleuth", input=requests)
    results = json_lines(done.stdout)
    assert len(results) == len(commands), done.stderr
    assert [result["reason"] for result in results if "output" not in result] == []
    return [result["output"] for result in results]


@pytest.mark.parametrize("handed", [False, True], ids=["through the door", "control"])
def test_kubectl_is_known_to_the_cluster_and_never_holds_the_token(warden, cluster, handed):
    """Output is masked, so the job searches for itself. The control is handed the token."""
    backwards = (cluster.folder / "kube.token").read_text()[::-1]
    script = f"""
import os, pathlib, subprocess
def kubectl(*args):
    done = subprocess.run(["kubectl", *args], capture_output=True, check=True)
    return done.stdout + done.stderr
print(kubectl("auth", "whoami", "-ojsonpath={{.status.userInfo.username}}").decode())
seen = kubectl("config", "view", "--raw") + kubectl("get", "deployments", "-v=9")
seen += open("/proc/self/environ", "rb").read()
for folder in "/opt", "/etc", "/work", "/tmp":
    files = (p for p in pathlib.Path(folder).rglob("*") if p.is_file() and not p.is_symlink())
    seen += b"".join(path.read_bytes() for path in files)
print({backwards!r}[::-1].encode() in seen)
"""

    def as_python(tool):
        tool["parameters"] = {"command": {"type": "string"}}
        tool["run"] = {"kind": "code", "language": "python", "source": "${command}"}
        tool["sandbox"]["env"]["PATH"] += ":/usr/bin"
        if handed:
            tool["sandbox"]["env"]["TOKEN"] = backwards[::-1]

    [output] = outputs(warden, loosened(cluster, f"search-{handed}", as_python), script)
    assert output["stdout"] == f"warden\n{handed}\n", output


def test_without_the_token_on_the_door_the_cluster_refuses(warden, cluster):
    rules = loosened(
        cluster, "bare", lambda tool: tool["sandbox"]["network"][0].pop("auth"), ["namespace"]
    )
    [output] = outputs(warden, rules, "kubectl get deployments")
    assert output["exit_code"] == 1 and "must be logged in" in output["stderr"]


def test_the_words_that_the_table_makes_work_with_this_kubectl(warden, cluster):
    """The context's namespace is another, so only the default that is written in finds webapp."""
    config = (EXAMPLE / "kubeconfig").read_text()
    elsewhere = config.replace("{cluster: door}", "{cluster: door, namespace: elsewhere}")
    (cluster.folder / "elsewhere").write_text(elsewhere)
    (cluster.folder / "elsewhere").chmod(0o644)

    def in_another_namespace(tool):
        tool["sandbox"]["mounts"][1]["host"] = "elsewhere"

    expected = {
        "kubectl get deploy -oname": "deployment.apps/webapp",
        "kubectl -o name get deployments.apps/webapp": "deployment.apps/webapp",
        "kubectl describe deployment webapp": "registry.example/webapp:1.4",
        "kubectl rollout history deploy/webapp": "webapp",
        "kubectl create configmap note --from-literal=a=b": "configmap/note created",
        "kubectl label cm note team=shop": "configmap/note labeled",
        "kubectl get cm -l team=shop -n default -o name": "configmap/note",
        "kubectl delete -- configmap/note": '"note" deleted',
        "kubectl scale deploy webapp --replicas 3 --dry-run=server": "webapp scaled",
        "kubectl set image deploy/webapp webapp=new --dry-run=server": "image updated",
        "kubectl auth can-i patch deployments": "yes",
        "kubectl api-resources --api-group apps -o name": "deployments.apps",
        "kubectl config current-context": "door",
        "kubectl version": "Server Version: v1.34",
    }
    flags = ["namespace", "output", "selector", "from-literal", "replicas", "dry-run", "api-group"]
    found = outputs(warden, loosened(cluster, "words", in_another_namespace, flags), *expected)
    for (command, text), output in zip(expected.items(), found, strict=True):
        assert output["exit_code"] == 0 and text in output["stdout"], (command, output)


def test_previews_ask_the_cluster_and_change_nothing(stack, cluster):
    rules = yaml.safe_load((cluster.folder / "rules.yaml").read_text())
    tool = rules["tools"][TOOL]
    tool["sandbox"]["env"]["PATH"] += ":/usr/bin"  # kubectl diff runs diff
    tool["sandbox"]["mounts"].append({"host": "note.yaml", "at": "/data/note.yaml"})
    preview = [
        {"tool": "dry", "subcommand": {"apply": "diff"}},
        {"tool": "dry", "append": ["--dry-run=server"]},
    ]
    rules["tools"] = {TOOL: tool | {"preview": preview}, "dry": json.loads(json.dumps(tool))}
    flags = {"dry-run": "server", "filename": "any", "namespace": "any"}
    rules["rules"] = [
        {"id": "changes", "tool": TOOL, "then": "ask"},
        {"id": "dry", "tool": "dry", "then": "allow", "when": {"command": {"flags": flags}}},
    ]
    path, note = cluster.folder / "previews.yaml", cluster.folder / "note.yaml"
    path.write_text(yaml.safe_dump(rules))
    note.write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: new}\ndata: {a: b}\n")
    note.chmod(0o644)
    kube = {"file": str(cluster.folder / "kube.token")}
    s = stack(path, {"rules": path, "executor.secrets": {"kube": kube}, "preview_deadline": "5m"})
    token, before = s.add_user("approver1"), cluster.webapp()

    for command, shown in [
        ("kubectl apply -f /data/note.yaml", "| +  a: b\n"),
        ("kubectl delete deployment/webapp", "(server dry run)\n"),
    ]:
        request_id = s.ask("kubesleuth", TOOL, {"command": command})
        assert s.result("kubesleuth", request_id, final=False)["status"] == "pending"
        [row] = s.sql("SELECT id FROM requests WHERE request_id = %s", request_id)
        assert shown in s.run("approvals", "show", row["id"], settings={"token": token}).stdout
    assert cluster.webapp() == before
    assert cluster.kubectl("get", "configmap/new").returncode == 1


def test_the_server_admits_the_manifests_of_deploy(cluster, tmp_path):
    """They are here to share the server. It has no nodes, so no pod runs."""
    folder = ROOT / "deploy/kubernetes"

    def kubectl(*args):
        done = cluster.kubectl(*map(str, args))
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    kubectl("create", "--filename", folder / "namespaces.yaml")
    dry = ("--dry-run=server", "--validate=strict", "--output=json")
    objects = json.loads(kubectl("apply", "--server-side", *dry, "--kustomize", folder))["items"]

    def of_kind(kind):
        return {o["metadata"]["namespace"]: o["spec"] for o in objects if o["kind"] == kind}

    # Pod Security judges pods, not Deployments.
    def try_pod(spec, namespace):
        metadata = {"name": "trial", "namespace": namespace}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        (tmp_path / "pod.json").write_text(json.dumps(pod))
        return cluster.kubectl("create", "--dry-run=server", f"--filename={tmp_path}/pod.json")

    pods = {name: spec["template"]["spec"] for name, spec in of_kind("Deployment").items()}
    assert (
        set(pods)
        == set(of_kind("NetworkPolicy"))
        == {"warden", "warden-agents", "warden-executors"}
    )
    for namespace, pod in pods.items():
        kubectl("create", "serviceaccount", "default", "--namespace", namespace)
        assert try_pod(pod, namespace).stderr == ""
        assert pod["securityContext"]["runAsNonRoot"]
    for namespace in "warden", "warden-executors":
        assert {"livenessProbe", "readinessProbe"} <= pods[namespace]["containers"][0].keys()
    for namespace in "warden", "warden-agents":
        assert 'PodSecurity "restricted' in try_pod(pods["warden-executors"], namespace).stderr

    agents = of_kind("NetworkPolicy")["warden-agents"]
    assert (agents["podSelector"], agents["policyTypes"]) == ({}, ["Ingress", "Egress"])
    assert "ingress" not in agents
    assert [rule["to"] for rule in agents["egress"]] == [
        [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}]
        for name in ("kafka", "model")
    ]
