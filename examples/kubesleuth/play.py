"""Play kubesleuth on a private cluster and a private warden, and remove both again."""

import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from cluster import Cluster, StartError, private_cluster, server

HERE = Path(__file__).resolve().parent
WARDEN = str(HERE.parents[1] / "build/bin/warden")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="call this model, with the key in ANTHROPIC_API_KEY")
    parser.add_argument("--model-url", default="https://api.anthropic.com")
    parser.add_argument("--approve", action="store_true", help="do not wait for your click")
    args = parser.parse_args()
    if args.model and not os.environ.get("ANTHROPIC_API_KEY"):
        parser.error("--model needs the key in ANTHROPIC_API_KEY")
    if not os.access(WARDEN, os.X_OK):
        parser.error("warden is not built: run `make setup && make`")
    return args


def own_environment() -> dict[str, str]:
    """Settings for some other warden must not reach this one."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("WARDEN_", "PG")) or name == "WARDEN_EXECUTOR_ACCEPT_MISSING"
    }


def output_of(env: dict[str, str], *argv: str) -> str:
    return subprocess.check_output(argv, env=env, text=True).strip()


def objects_from(env: dict[str, str], *argv: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in output_of(env, *argv).split("\n") if line]


def cell_arguments(args: argparse.Namespace) -> list[str]:
    flags = ["--input", str(HERE / "agent.py"), "--input", str(HERE / "webapp.log")]
    mode = ["--scripted"]
    if args.model:
        flags += ["--model-url", args.model_url, "--model-key-env", "ANTHROPIC_API_KEY"]
        flags += ["--model-key-header", "x-api-key"]
        mode = ["--model", args.model]
    return ["agent", "run", "kubesleuth", *flags, "--", "python3", "agent.py", "webapp.log", *mode]


def bring_in_a_person(env: dict[str, str], waiting: str, approve: bool) -> None:
    if approve:
        print(f"[play.py approves: warden approvals approve {waiting}]")
        output_of(env, WARDEN, "approvals", "approve", waiting)
    else:
        link = output_of(env, WARDEN, "user", "link", "admin")
        print(f"[You are that person. Sign in, then click Approve or Deny: {link} ]")


def run_agent(env: dict[str, str], args: argparse.Namespace) -> int:
    arguments = cell_arguments(args)
    print(f"\n$ warden {shlex.join(arguments)}")
    seen = set()
    with subprocess.Popen([WARDEN, *arguments], env=env) as cell:
        try:
            while cell.poll() is None:
                waiting = objects_from(env, WARDEN, "approvals", "list", "--json")
                time.sleep(0.5)  # the agent says first what it waits for
                for request in waiting:
                    if request["id"] not in seen:
                        seen.add(request["id"])
                        bring_in_a_person(env, request["id"], args.approve)
        finally:
            cell.terminate()
    return cell.returncode


def show_alerts(env: dict[str, str]) -> None:
    topic = ["-b", env["WARDEN_KAFKA"], "-t", "warden.alerts"]
    for alert in objects_from(env, "kcat", *topic, "-C", "-e", "-q"):
        print("\nAn alert on warden.alerts:")
        for name in ("agent", "rules", "parameters", "justification", "source_log_line"):
            print(f"  {name:<16} {json.dumps(alert.get(name))}")


def show_webapp(when: str, cluster: Cluster) -> None:
    webapp = cluster.webapp()
    notes = webapp["spec"]["template"]["metadata"].get("annotations", {})
    restarted = notes.get("kubectl.kubernetes.io/restartedAt", "never")
    generation = webapp["metadata"]["generation"]
    print(f"\nThe Deployment {when}: generation {generation}, restarted {restarted}")


def play(args: argparse.Namespace, folder: Path) -> int:
    env = own_environment()
    programs = Path(output_of(env, str(HERE / "../../deploy/conda/fetch.sh"), "kubernetes"))
    env_file = folder / "stack/env"
    dev = [WARDEN, "dev", "--rules", "rules.yaml", "--dir", "stack"]
    print("Starting etcd, kube-apiserver and `warden dev`...")
    with private_cluster(programs, folder) as cluster, server(dev, folder, env_file.exists, env):
        for line in env_file.read_text().splitlines():
            name, _, value = shlex.split(line)[1].partition("=")
            env[name] = value
        show_webapp("before", cluster)
        code = run_agent(env, args)
        show_alerts(env)
        show_webapp("after", cluster)
    return code


def main() -> None:
    args = parse_arguments()
    sys.stdout = open(sys.stdout.fileno(), "w", buffering=1)  # noqa: SIM115 (in step with the cell)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="kubesleuth-") as folder:
            sys.exit(play(args, Path(folder).resolve()))
    except (StartError, subprocess.CalledProcessError, FileNotFoundError) as error:
        sys.exit(f"The example cannot go on: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
