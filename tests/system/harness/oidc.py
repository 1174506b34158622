"""A real OpenID provider on loopback: npm's oidc-provider, as oidc_provider.mjs sets it up.

with Provider(folder) as provider:
    s = stack(RULES, provider.settings())
    provider.add_warden(s.url)
    provider.add_person("dev1", groups=["developers"])
    sign_in(page, s.url, "dev1")  # or, with no browser: client = sign_in_client(s, "dev1")
"""

import http.client
import json
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

from harness.node import node, node_modules
from harness.programs import PATIENCE, Process, free_port
from harness.web import Client, button

CLIENT_SECRET = "a-secret:with+/%&-in-it,and-long-enough-for-HS256"


class Provider:
    def __init__(self, folder, algorithm="RS256"):
        self.port = free_port()
        self.issuer = f"http://127.0.0.1:{self.port}"
        self.token_url, self.jwks_url = f"{self.issuer}/token", f"{self.issuer}/jwks"
        self.people, self.clients = {}, {}
        script = Path(__file__).with_name("oidc_provider.mjs")
        argv = [node(), script, node_modules("oidc"), self.port]
        self.process = Process(argv, folder / f"provider-{self.port}.log")
        self.process.wait_for_log("listening")
        self.rotate(algorithm)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()

    def control(self, **changes):
        """Returns the provider's state, with `calls` by path and `lastToken`. It can change:

        tamper           None, or what to do to ID tokens: {claims, header, key, whole}
        holds            whether calls to the token endpoint are kept waiting
        claims_in_token  whether the ID token has the claims, as well as the userinfo endpoint
        auth_methods     the ways in which clients may log in, from its next change of clients
        token_seconds    the life of a service's access token
        """
        connection = http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)
        try:
            connection.request("POST", "/control", json.dumps(changes))
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def calls(self, path):
        return self.control()["calls"].get(path, 0)

    def rotate(self, algorithm="RS256"):
        """Replaces the signing key."""
        self.control(rotate=algorithm)

    def settings(self, **more):
        """The warden's. `more` are further keys of `oidc`."""
        own = {"issuer": self.issuer, "client_id": "warden", "client_secret": CLIENT_SECRET}
        return {f"oidc.{name}": value for name, value in (own | more).items()}

    def _add_client(self, name, metadata):
        self.clients[name] = {"client_id": name, "client_secret": CLIENT_SECRET} | metadata
        self.control(clients=list(self.clients.values()))

    def add_warden(self, url, client_id="warden", **metadata):
        """`url` is the warden's setting of that name."""
        self._add_client(client_id, {"redirect_uris": [f"{url}/signin/oidc/callback"]} | metadata)

    def add_service(self, client_id, audience):
        """A client that gets JWTs by client credentials. Their `sub` is its id."""
        self.control(audience=audience)
        flows = {"grant_types": ["client_credentials"], "response_types": [], "redirect_uris": []}
        self._add_client(client_id, flows)

    def add_person(self, login, groups=(), **claims):
        """Or changes one. The login is the subject."""
        self.people[login] = {"preferred_username": login, "groups": list(groups)} | claims
        self.control(people=self.people)


def sign_in(page, url, login):
    """From the warden's page at `url`, in a browser that the provider does not know yet."""
    page.goto(url)
    page.get_by_role("link", name="Sign in with single sign-on").click()
    page.get_by_label("Login").fill(login)
    with page.expect_navigation():
        button(page, "Continue").click()
    return page


def visit_provider(client, login, start="/signin/oidc"):
    """Goes as far as a browser would before it returns to the warden, and gives that path."""
    reply = client.get(start)
    assert reply.status == 303, reply.text
    url = reply.headers["Location"]
    visitor = Client(SimpleNamespace(listen=urlsplit(url).netloc))
    while True:
        parts = urlsplit(url)
        path = f"{parts.path}?{parts.query}"
        if parts.netloc != visitor.listen:
            return path
        reply = visitor.post(path, login=login) if "/login/" in path else visitor.get(path)
        assert reply.status == 303, reply.text
        url = urljoin(url, reply.headers["Location"])


def sign_in_client(stack, login):
    client = Client(stack)
    reply = client.get(visit_provider(client, login))
    assert reply.status == 303, reply.text
    return client
