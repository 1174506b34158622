"""The page's steps from the package to two teams that sign in, over TLS and in a browser."""

import textwrap

import yaml
from guest import SLOW, Guest
from service import PYTHON, bring, call, doctor, steps, write

from harness.browser import chromium
from harness.oidc import CLIENT_SECRET, Provider, sign_in
from harness.sites import certify
from harness.web import button

HOST = "warden.example.org"
URL = f"https://{HOST}:8443"
PEOPLE = {"dev1": ("developers", "coder"), "support1": ("support", "helpdesk")}


def give_name_and_certificate(guest, folder):
    ca, _ = certify(folder, "company", f"DNS:{HOST}")
    guest.put(folder / "company-server.pem", "chain.pem")
    guest.put(folder / "company-key.pem", "key.pem")
    guest.root("cat >>/etc/ssl/certs/ca-certificates.crt", input=ca.read_text())
    guest.root(f"echo 127.0.0.1 {HOST} >>/etc/hosts")


def set_settings(guest, text):
    """As with an editor: the other lines stay as `warden setup` wrote them."""
    url = yaml.safe_load(text)["url"]
    guest.root("sed -i -E '/^(listen|url):/d' /etc/warden/warden.yaml")
    guest.root("cat >>/etc/warden/warden.yaml", input=text)
    guest.root(f"sed -i 's|^url:.*|url: {url}|' /etc/warden/executor.yaml")


def open_page(browser):
    context = browser.new_context(ignore_https_errors=True)
    context.set_default_timeout(SLOW * 1000)
    return context.new_page()


def test_each_team_signs_in_and_sees_only_its_own_agent(package, tmp_path):
    found = steps("Two teams with single sign-on")
    assert len(found) < 10
    texts = [textwrap.dedent("".join(blocks)) for _, blocks in found]
    install, start, _, copy, settings, rules, restart, _, print_tokens = texts

    with Provider(tmp_path) as provider, Guest(tmp_path, package) as guest:
        bring(guest, package)
        give_name_and_certificate(guest, tmp_path)
        guest.lend(provider.port)

        guest.sh(install)
        guest.sh(start)
        guest.set_clock()
        assert f"`{URL}/signin/oidc/callback`" in found[2][0]
        provider.add_warden(URL)
        for login, (team, _) in PEOPLE.items():
            provider.add_person(login, [team])
        guest.sh("cat >oidc.secret", input=CLIENT_SECRET + "\n")
        guest.sh(copy)
        set_settings(guest, settings.replace("https://id.example.org", provider.issuer))
        write(guest, "rules.yaml", rules)
        guest.sh(restart)

        names = f"MAP {HOST} 127.0.0.1:{guest.expose(8443)}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        with chromium(f"--host-resolver-rules={names}") as browser:
            pages = {}
            for login, (_, agent) in PEOPLE.items():
                guest.set_clock()
                pages[agent] = sign_in(open_page(browser), URL, login)
            tokens = dict(zip(pages, guest.sh(print_tokens).stdout.split(), strict=True))

            for token in tokens.values():
                asked = call(guest, token, "/v1/requests", PYTHON | {"request_id": "r"}, URL)
                assert asked["status"] == "pending"
            paths = {}
            for agent, page in pages.items():
                [other] = pages.keys() - {agent}
                for path in "/agents", "/audit", "/":
                    page.goto(URL + path)
                    assert agent in page.content() and other not in page.content(), path
                paths[agent] = page.locator("a[href^='/requests/']").first.get_attribute("href")

            assert pages["helpdesk"].goto(URL + paths["coder"]).status == 404
            assert pages["coder"].goto(URL + paths["helpdesk"]).status == 404
            pages["coder"].goto(URL + paths["coder"])
            button(pages["coder"], "Approve").click()
            done = call(guest, tokens["coder"], "/v1/requests/r?wait=300", url=URL)
            assert done["output"]["stdout"] == "2\n"
            assert call(guest, tokens["helpdesk"], "/v1/requests/r", url=URL)["status"] == "pending"

        code, rows = doctor(guest)
        assert (code, rows["sign-on"]) == (0, "holds")
