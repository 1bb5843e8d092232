import pytest

from textgen.server.security import resolve_token


@pytest.fixture(autouse=True)
def no_token_in_environment(monkeypatch):
    monkeypatch.delenv("TEXTGEN_TOKEN", raising=False)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_host_needs_no_token(host):
    assert resolve_token(host) is None


def test_other_hosts_get_distinct_tokens():
    tokens = {resolve_token(host) for host in ("0.0.0.0", "::", "", "my-laptop")}
    assert None not in tokens
    assert len(tokens) == 4
