"""Each real agent follows the script when warden is not there: the control for the other tests."""

import pytest
from real_agents import AGENTS
from scripted_model import read, say, scripted_model, shell, write


@pytest.mark.parametrize("name", AGENTS)
def test_the_agent_follows_the_script(name, tmp_path):
    home, project, agent = tmp_path / "home", tmp_path / "project", AGENTS[name]
    home.mkdir()
    project.mkdir()
    steps = [write(project / "a", "seven\n"), shell("tr a-z A-Z <a >b"), read(project / "b")]
    with scripted_model([*steps, say("All is done.")]) as model:
        agent.settle(home, model.url)
        done = agent.run(home, project, model.url, key="the-key")
    assert done.returncode == 0 and "All is done." in done.stdout, done.stderr
    assert "SEVEN" in model.results[2]
    assert model.keys == {"the-key"}
