"""A Debian machine with real systemd, which QEMU emulates. It reaches only what we forward."""

import shlex
import signal
import socket
import time
from pathlib import Path

from harness import Process, free_port, need, run, wait_for

SLOW = 3600  # seconds: only a failing test waits this long for an emulated machine
# With -icount its clock counts instructions, so that no timeout in it depends on our own load.
MACHINE = """-nodefaults -display none -serial stdio -device virtio-rng-pci
             -accel tcg -cpu Westmere -m 3G -icount shift=0"""
KERNEL = (
    "root=/dev/vda rw console=ttyS0 quiet mitigations=off"
    " systemd.setenv=JAVA_TOOL_OPTIONS=-Xverify:none"  # Kafka starts sooner
)


def debian(*words):
    """The folder that root.sh prints."""
    done = run(Path(__file__).with_name("root.sh"), *words, timeout=SLOW, check=True)
    return Path(done.stdout.strip())


class Guest:
    """Boots a fresh copy of the system that fits the package."""

    def __init__(self, folder, package):
        self.folder, self.image, self.port = folder, debian("guest", package), free_port()
        self.forwards = []
        argv = [need("qemu-system-x86_64"), *MACHINE.split(), "-append", KERNEL]
        argv += ["-kernel", self.image / "kernel", "-initrd", self.image / "initrd"]
        argv += ["-drive", f"file={self.image}/disk,format=raw,if=virtio,snapshot=on"]
        argv += ["-monitor", f"unix:{folder}/monitor,server,nowait"]
        argv += ["-nic", f"user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22"]
        self.qemu = Process(argv, folder / "console.log", {"TMPDIR": folder}, signal.SIGKILL)
        self._connect()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        journal = self.sh("sudo journalctl --unit 'warden*'", check=False)
        (self.folder / "journal.log").write_text(journal.stdout)
        self.connection.kill()
        self.qemu.kill()

    def _ssh(self, *words):
        options = ["BatchMode=yes", "ConnectTimeout=30", f"ControlPath={self.folder}/ssh"]
        options += [f"UserKnownHostsFile={self.image}/known_hosts", "IdentitiesOnly=yes"]
        login = ["-F", "none", "-i", self.image / "key", "-p", self.port, "tester@127.0.0.1"]
        return [need("ssh"), *(f"-o{option}" for option in options), *login, *words]

    def _connect(self):
        def answers():
            assert self.qemu.running(), self.qemu.log()
            return run(*self._ssh("true"), timeout=SLOW).returncode == 0

        wait_for(answers, "the guest to boot", SLOW)
        self.connection = Process(self._ssh("-M", "-N"), self.folder / "ssh.log")
        wait_for((self.folder / "ssh").exists, "the shared connection", SLOW)
        for forward in self.forwards:
            run(*self._ssh("-O", "forward", *forward), check=True)

    def _forward(self, *forward):
        self.forwards.append(forward)
        run(*self._ssh("-O", "forward", *forward), check=True)

    def lend(self, port):
        """Our port appears on the guest's loopback."""
        self._forward("-R", f"127.0.0.1:{port}:127.0.0.1:{port}")

    def expose(self, port):
        """Returns a port of ours that leads to the guest's."""
        ours = free_port()
        self._forward("-L", f"127.0.0.1:{ours}:127.0.0.1:{port}")
        return ours

    def sh(self, script, check=True, input=""):
        """As an ordinary user, in their home."""
        command = shlex.join(["bash", "-e", "-o", "pipefail", "-c", script])
        done = run(*self._ssh(command), input=input, timeout=SLOW)
        assert not check or done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done

    def root(self, script, **options):
        """As root, with the variables that `warden setup` has written."""
        script = f"if [ -e /etc/warden/env ]; then . /etc/warden/env; fi; {script}"
        return self.sh(
            shlex.join(["sudo", "bash", "-e", "-o", "pipefail", "-c", script]), **options
        )

    def put(self, path, name=None):
        self.sh(f"cat >{name or path.name}", input=path.read_bytes())

    def set_clock(self):
        """It falls behind while the guest is busy."""
        self.sh(f"sudo date --set @{time.time():.0f}")

    def wait_until(self, script):
        self.root(f"until {script}; do sleep 5; done")

    def cut_power(self):
        """It loses all that it has not written to its disk, and boots again."""
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self.folder / "monitor"))
            monitor.sendall(b"system_reset\n")
            heard = b""
            while heard.count(b"(qemu)") < 2:
                heard += monitor.recv(4096)
        self.connection.stop()
        self._connect()
