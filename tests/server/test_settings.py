from pathlib import Path

import pytest

from grideguard.server.errors import STATUS
from grideguard.server.process import exposure, welcome
from grideguard.server.settings import Settings, SettingsError, flag, variable


def test_a_flag_beats_its_variable_which_beats_the_default(monkeypatch):
    assert (Settings().host, Settings().port, Settings().drain_seconds) == ("127.0.0.1", 8000, 0)
    for name, value in {"port": "1", "shadow": "true", "roles": "User, system", "api_key": "key\n"}.items():
        monkeypatch.setenv(variable(name), value)
    settings = Settings.from_flags({"port": "2", "shadow": None})
    assert (settings.port, settings.shadow, settings.roles) == (2, True, ("user", "system"))
    assert settings.api_key.get_secret_value() == "key"


def test_an_empty_variable_counts_as_unset(monkeypatch):
    defaults = Settings()
    for name in Settings.model_fields:
        monkeypatch.setenv(variable(name), "")
    assert Settings() == defaults


def test_the_port_variable_that_kubernetes_injects_is_ignored(monkeypatch):
    monkeypatch.setenv("GRIDEGUARD_PORT", "tcp://127.0.0.1:80")
    assert Settings().port == 8000


@pytest.mark.parametrize(
    ("name", "value"),
    [("port", "http"), ("roles", "human"), ("threads", "0"), ("drain_seconds", "nan"), ("api_key", "sécret")],
)
def test_a_bad_value_is_named_as_it_was_given(monkeypatch, name, value):
    with pytest.raises(SettingsError, match=f"^{flag(name)}: "):
        Settings.from_flags({name: value})
    monkeypatch.setenv(variable(name), value)
    with pytest.raises(SettingsError, match=f"^{variable(name)}: ") as error:
        Settings.from_flags({})
    assert "sécret" not in str(error.value)


def test_listening_beyond_loopback_without_a_key_is_warned_of():
    assert "without an API key" in exposure("0.0.0.0", Settings())
    assert exposure("0.0.0.0", Settings(api_key="key")) is None
    assert exposure("127.0.0.1", Settings()) is exposure("::1", Settings()) is None


def test_the_welcome_has_an_address_to_connect_to_and_no_key():
    assert "curl http://127.0.0.1:80/screen" in welcome("0.0.0.0", 80, Settings())
    assert "curl http://[::1]:80/screen" in welcome("::1", 80, Settings())
    assert "s3cret" not in welcome("::1", 80, Settings(api_key="s3cret"))


def test_the_manual_lists_every_setting_and_error():
    manual = (Path(__file__).parents[2] / "docs" / "service.md").read_text()
    assert [name for name in (*map(flag, Settings.model_fields), *STATUS) if f"`{name}`" not in manual] == []
