"""Kafka and Postgres as production has them: TLS from a private CA, logins and ACLs."""

import signal
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from confluent_kafka.admin import AdminClient
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.programs import free_port
from harness.servers import SCRIPTS, Kafka, Postgres, Server

PEM = serialization.Encoding.PEM
USERS = "admin", "warden", "executor-default", "agent-worker", "agent-other", "agent-signer"


class Authority:
    """A CA, whose own certificate is at `path`. What it issues is valid for 127.0.0.1 alone."""

    def __init__(self, folder, name):
        self.folder, self.name = folder, name
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.path = folder / f"{name}.crt"
        self.path.write_bytes(self._sign(name, self.key, x509.BasicConstraints(True, None)))

    def _sign(self, name, key, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (self.name, name))
        now, day, serial = datetime.now(UTC), timedelta(days=1), x509.random_serial_number()
        draft = x509.CertificateBuilder(
            issuer, subject, key.public_key(), serial, now - day, now + day
        )
        return (
            draft.add_extension(extension, False).sign(self.key, hashes.SHA256()).public_bytes(PEM)
        )

    def issue(self, name):
        """One file with the key and the certificate."""
        path = self.folder / f"{self.name}-{name}.pem"
        if not path.exists():
            key = ec.generate_private_key(ec.SECP256R1())
            names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
            plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            path.touch(0o600)
            path.write_bytes(key.private_bytes(PEM, *plain) + self._sign(name, key, names))
        return path


class SecuredKafka(Kafka):
    """`address` takes client certificates, and `sasl_address` passwords over TLS.

    With an oidc.Provider, the latter takes its tokens for the audience "kafka" instead.
    """

    def __init__(self, folder, authority, provider=None):
        self.authority = authority
        port, sasl_port, controller = free_port(), free_port(), free_port()
        self.address, self.sasl_address = f"127.0.0.1:{port}", f"127.0.0.1:{sasl_port}"
        listeners = f"SSL://{self.address},SASL_SSL://{self.sasl_address}"
        users = " ".join(f'user_{user}="{user}-password"' for user in USERS)
        modules = "org.apache.kafka.common.security"
        properties = [
            f"listeners={listeners},CONTROLLER://127.0.0.1:{controller}",
            f"advertised.listeners={listeners}",
            "listener.security.protocol.map=SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name=SSL",
            "ssl.keystore.type=PEM",
            f"ssl.keystore.location={authority.issue('admin')}",
            "ssl.truststore.type=PEM",
            f"ssl.truststore.location={authority.path}",
            "ssl.client.auth=required",
            "ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/",
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256",
            "listener.name.sasl_ssl.plain.sasl.jaas.config="
            f"{modules}.plain.PlainLoginModule required {users};",
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config="
            f"{modules}.scram.ScramLoginModule required;",
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users=User:admin;User:ANONYMOUS",  # the latter is the controller's own listener
        ]
        argv = [SCRIPTS / "kafka.sh", folder / "kafka", port, controller, *properties]
        if provider:
            own = "listener.name.sasl_ssl.oauthbearer"
            argv += [
                "sasl.enabled.mechanisms=OAUTHBEARER",
                f"{own}.sasl.jaas.config={modules}.oauthbearer.OAuthBearerLoginModule required;",
                f"{own}.sasl.server.callback.handler.class="
                f"{modules}.oauthbearer.OAuthBearerValidatorCallbackHandler",
                f"{own}.connections.max.reauth.ms=600000",
                f"sasl.oauthbearer.jwks.endpoint.url={provider.jwks_url}",
                f"sasl.oauthbearer.expected.issuer={provider.issuer}",
                "sasl.oauthbearer.expected.audience=kafka",
                "sasl.oauthbearer.clock.skew.seconds=0",
            ]
            allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={provider.jwks_url}"
            argv = ["env", f"JAVA_TOOL_OPTIONS={allowed}", *argv]
        Server.__init__(self, folder, port, argv, signal.SIGKILL)

    def login(self, user, way="certificate", changes=None):
        """The settings `kafka` and `kafka_properties`. The other way is "password"."""
        if way == "certificate":
            own = str(self.authority.issue(user))
            address, protocol = self.address, "SSL"
            properties = {"ssl.certificate.location": own, "ssl.key.location": own}
        else:
            address, protocol = self.sasl_address, "SASL_SSL"
            properties = {
                "sasl.mechanism": "PLAIN",
                "sasl.username": user,
                "sasl.password": f"{user}-password",
            }
        properties |= {"security.protocol": protocol, "ssl.ca.location": str(self.authority.path)}
        return {"kafka": address, "kafka_properties": properties | (changes or {})}

    def client(self, *login):
        """The same for confluent-kafka."""
        settings = self.login(*login)
        return {"bootstrap.servers": settings["kafka"], "log_level": 0} | settings[
            "kafka_properties"
        ]

    def admin(self):
        return AdminClient(self.client("admin"))


class SecuredPostgres(Postgres):
    def __init__(self, folder, authority):
        self.authority = authority
        (folder / "postgres").mkdir()
        authority.issue("postgres").rename(folder / "postgres/server.pem")
        files = "--ssl-cert-file=../server.pem", "--ssl-key-file=../server.pem"
        super().__init__(folder, "--ssl=on", *files)

    def address(self, *args, **options):
        plain = super().address(*args, **options)
        return f"{plain} sslmode=verify-full sslrootcert={self.authority.path}"
