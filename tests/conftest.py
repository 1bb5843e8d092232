import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
# Hypothesis also draws constants from the project's imported modules, so a test's examples would
# depend on the tests that ran before it in the same worker. No setting turns that off.
providers.is_local_module_file = lambda _path: False


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def temporary_cache_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEXTGEN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def invoke_cli():
    """Run a command in this process. It must succeed or, given `error`, fail with that message."""
    from click.testing import CliRunner

    from textgen.cli import cli

    def invoke(*arguments, error=None, stdin=None):
        result = CliRunner().invoke(cli, list(map(str, arguments)), stdin, catch_exceptions=False)
        if error is None:
            assert result.exit_code == 0, result.output
        else:
            assert result.exit_code != 0, result.output
            assert error in result.stderr
        return result

    return invoke
