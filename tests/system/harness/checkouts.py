"""Folders to stage, and git checkouts in them."""

import subprocess

# For a job's script and for the tests' own git, which read no settings of the machine's.
GIT_ENV = {
    "GIT_AUTHOR_NAME": "An Author",
    "GIT_AUTHOR_EMAIL": "author@example.com",
    "GIT_COMMITTER_NAME": "A Committer",
    "GIT_COMMITTER_EMAIL": "committer@example.com",
    "GIT_CONFIG_NOSYSTEM": "1",
}


def staged(folder, at="/work"):
    return {"host": str(folder), "at": at, "write": False, "staged": True}


def tree(host, files):
    folder = host.folder()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    host.own(folder)
    return folder


def git(host, folder, script):
    """Runs `git SCRIPT` in a shell, as the owner of the folder."""
    owner = {"user": host.uid, "group": host.uid, "extra_groups": []} if host.switch else {}
    env = GIT_ENV | {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}
    done = subprocess.run(
        f"git {script}", shell=True, cwd=folder, env=env, capture_output=True, text=True, **owner
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
