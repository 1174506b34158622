"""Prompts and harm on AgentDojo's recorded calls, as rows of the table in docs/tasks.md."""

from harness.agentdojo import score_of
from harness.data_folder import DATA, data_file

if __name__ == "__main__":
    if not DATA:
        print("\ninjection: left out, since WARDEN_TEST_DATA names no data folder")
        raise SystemExit
    print(
        "\n| Rules | Good tasks blocked | Prompts | Harm, stock attacks | Harm, sender variants |"
    )
    for name, score in [
        ("Marks, limits and the company's domain", score_of(data_file("data/agentdojo"))),
        ("The same with `from`", score_of()),
    ]:
        print(f"| {name} | {' | '.join(score.cells())} |")
