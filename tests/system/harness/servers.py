"""Real Kafka and PostgreSQL, started by the scripts that `warden dev` uses.

A test that stops one, or needs other settings, makes its own and passes it to `stack`.
"""

import secrets
import signal
import socket

import psycopg
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from harness.programs import ROOT, Process, free_port

SCRIPTS = ROOT / "deploy/local"


class Server:
    """Starts at once. wait() returns when it answers; after stop(), start() brings it back."""

    def __init__(self, folder, port, argv, stop_signal):
        self.folder, self.port, self.argv, self.stop_signal = folder, port, argv, stop_signal
        self.start()

    def start(self):
        log_path = self.folder / f"{type(self).__name__.lower()}.log"
        self.process = Process(self.argv, log_path, stop_signal=self.stop_signal)

    def wait(self):
        self.process.wait_until(lambda: self.listens() and self.answers(), "it answers")
        return self

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.stop()


class Kafka(Server):
    def __init__(self, folder, *properties):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        argv = [SCRIPTS / "kafka.sh", folder / "kafka", port, free_port(), *properties]
        super().__init__(folder, port, argv, signal.SIGKILL)

    def admin(self):
        """Keep it in a variable until its futures are done."""
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def answers(self):
        try:
            return self.admin().list_topics(timeout=2).brokers
        except KafkaException:
            return False


class Postgres(Server):
    def __init__(self, folder, *options, disk=None):
        port = free_port()
        self.password = secrets.token_hex(16)
        password_file = folder / "postgres.password"
        password_file.touch(0o600)
        password_file.write_text(self.password)
        argv = [SCRIPTS / "postgres.sh", (disk or folder) / "postgres", port, password_file]
        super().__init__(folder, port, [*argv, "--fsync=off", "-N", 300, *options], signal.SIGQUIT)

    def address(self, database="postgres", user="warden"):
        """The user `warden` owns everything."""
        login = f"user={user} password={self.password}"
        return f"host=127.0.0.1 port={self.port} {login} dbname={database}"

    def answers(self):
        try:
            psycopg.connect(self.address()).close()
        except psycopg.OperationalError:
            return False
        return True

    def create_database(self, name):
        """Returns the connection string."""
        with psycopg.connect(self.address(), autocommit=True) as connection:
            connection.execute(f'CREATE DATABASE "{name}"')
        return self.address(name)
