"""A job has pseudo-terminals of its own, and none of the host's."""

import os

import pytest

from harness.jobs import python, shell, stdout


@pytest.mark.every_level
def test_a_program_runs_on_a_terminal_that_the_job_made(executor):
    source = """
        import os, pty
        pid, terminal = pty.fork()  # setsid and TIOCSCTTY
        if pid == 0:
            os.execlp("sh", "sh", "-c", "test -t 0 && read line && echo got $line")
        os.write(terminal, b"typed\\n")
        seen = b""
        while b"got typed" not in seen:
            seen += os.read(terminal, 100)
        print(os.waitpid(pid, 0)[1])
    """
    assert stdout(executor.run(python(source))) == "0\n"


def test_it_reaches_no_terminal_of_the_host(host):
    ours, theirs = os.openpty()
    name = os.ttyname(theirs)
    os.fchmod(theirs, 0o666)
    executor = host.start(start_new_session=True, preexec_fn=lambda: open(name, "r+b", 0).close())
    with open(f"/proc/{executor.pid}/stat") as status:
        assert int(status.read().rpartition(")")[2].split()[4]) == os.fstat(theirs).st_rdev
    script = """
        ls /dev/pts; (: >/dev/tty) 2>&1 | grep -o 'No such device'
        script -qec 'echo own >/dev/tty' /dev/null
    """
    assert stdout(executor.run(shell(script))).split() == ["ptmx", "No", "such", "device", "own"]
    executor.stop()
    os.close(ours)
    os.close(theirs)


def test_it_cannot_type_into_a_terminal_or_change_its_discipline_or_take_them_all(host, executor):
    source = """
        import ctypes, errno, os, termios
        libc = ctypes.CDLL(None, use_errno=True)
        os.setsid()
        _, terminal = os.openpty()
        for request in (termios.TIOCSCTTY, termios.TIOCGWINSZ, termios.TIOCSTI,
                        termios.TIOCSTI | 1 << 32, termios.TIOCLINUX, termios.TIOCSETD):
            failed = libc.ioctl(terminal, ctypes.c_ulong(request), ctypes.create_string_buffer(8))
            print(errno.errorcode[ctypes.get_errno()] if failed else "ok")
        try:
            for count in range(1, 1000):
                os.openpty()
        except OSError:
            print(count)
    """
    assert stdout(executor.run(python(source))).split() == ["ok", "ok", *["EPERM"] * 4, "64"]
