"""Settings, and the environment rule that they drive."""

import pytest

from harness import wait_until

CLIENT = {"APP_MODE": "a b", "APP_API_KEY": "k", "APP_TOKEN": "t", "OTHER": "o", "LD_AUDIT": ""}


def arrived(box, *options):
    lines = box.ssh(*options, "demo.sbx", "env", env=CLIENT).stdout.splitlines()
    return {name for name, value in CLIENT.items() if f"{name}={value}" in lines}


def test_nothing_passes_by_default(box):
    assert arrived(box, "-oSendEnv=*") == set()


@pytest.mark.parametrize(
    "value, passed",
    [
        ("APP_*", {"APP_MODE"}),
        ("APP_* APP_TOKEN", {"APP_MODE", "APP_TOKEN"}),
        ("OTHER,APP_MOD?", {"OTHER", "APP_MODE"}),
        ('["OTHER", "APP_API_KEY"]', {"OTHER", "APP_API_KEY"}),
        ("* LD_AUDIT PATH", {"OTHER", "APP_MODE"}),
    ],
)
def test_setting_accept_env_is_enough(box, value, passed):
    box.sbx("settings", "set", "ssh.acceptEnv", value)
    assert arrived(box) == passed
    assert "/home/agent/" in box.ssh("demo.sbx", "echo $PATH").stdout
    box.sbx("settings", "unset", "ssh.acceptEnv")
    assert arrived(box, "-oSendEnv=*") == set()


def test_a_change_reaches_an_open_connection(box):
    transport = box.transport()
    for value, expected in [("MODE", b"on\n"), ("", b"\n")]:
        box.sbx("settings", "set", "ssh.acceptEnv", value)
        channel = transport.open_session()
        channel.set_environment_variable("MODE", "on")
        channel.exec_command("echo $MODE")
        assert channel.makefile("rb").read() == expected


def test_an_edit_by_hand_applies(box):
    box.settings.write_text("[ssh]\nacceptEnv = OTHER\n")
    wait_until(lambda: box.ssh_options("demo.sbx").get("sendenv") == "OTHER", "our ssh config")
    assert arrived(box) == {"OTHER"}


def test_get_and_ls(fresh):
    fresh.sbx("settings", "set", "SSH.acceptenv", "A, B")
    fresh.sbx("settings", "set", "ssh.agentForwardingEnabled", "No")
    assert fresh.sbx("settings", "get", "ssh.acceptEnv").stdout == "A B\n"
    rows = {row["key"]: row for row in fresh.json("settings", "ls")}
    assert rows["ssh.acceptEnv"]["value"] == ["A", "B"]
    assert rows["ssh.agentForwardingEnabled"]["value"] is False
    assert (rows["ssh.port"]["value"], rows["ssh.port"]["source"]) == (0, "default")
    fresh.sbx("settings", "set", "ssh.agentForwardingEnabled", "true")
    assert fresh.json("settings", "get", "ssh.agentForwardingEnabled")["source"] == "default"
    many = [f"VARIABLE_{number}" for number in range(200)]
    fresh.sbx("settings", "set", "ssh.acceptEnv", " ".join(many))
    assert fresh.json("settings", "get", "ssh.acceptEnv")["value"] == many


@pytest.mark.parametrize(
    "key, value",
    [
        ("ssh.nosuch", "1"),
        ("ssh.port", "65536"),
        ("ssh.acceptEnv", '["A\\nHost *"]'),
        ("ssh.acceptEnv", "-LANG"),
        ("ssh.acceptEnv", "[1"),
        ("ssh.listenAddress", "localhost"),
        ("ssh.agentForwardingEnabled", "maybe"),
        ("ssh.authorizedKeys", "relative/path"),
    ],
)
def test_bad_values_change_nothing(fresh, key, value):
    assert key in fresh.fails("settings", "set", "--", key, value)
    assert not fresh.settings.exists()


@pytest.mark.parametrize(
    "text",
    [
        b"[ssh]\r\nacceptEnv = A B\r\n",
        b"\xef\xbb\xbf[ssh]\nacceptEnv=A,B",
        b"# joined\n\xef\xbb\xbf[ssh]\n\xef\xbb\xbfacceptEnv = A B\n",
        b"ssh.acceptEnv: A B\n",
        b"\n; note\n[SSH]\n  port = 0\n\tACCEPTENV = A ; why\n  acceptEnv = B  \n#" + b"x" * 999,
    ],
)
def test_files_as_people_save_them(fresh, text):
    fresh.settings.parent.mkdir(parents=True)
    fresh.settings.write_bytes(text)
    assert fresh.sbx("settings", "get", "ssh.acceptEnv").stdout == "A B\n"
    fresh.sbx("settings", "set", "ssh.acceptEnv", "C")
    assert fresh.sbx("settings", "get", "ssh.acceptEnv").stdout == "C\n"


def test_set_keeps_the_rest_of_the_file(fresh):
    fresh.settings.parent.mkdir(parents=True)
    text = b"# mine\r\n[ssh]\r\nacceptEnv = %s\r\n; end\r\n[events]\r\n"
    fresh.settings.write_bytes(text % b"A")
    fresh.sbx("settings", "set", "ssh.acceptEnv", "B")
    assert fresh.settings.read_bytes() == text % b"B"


@pytest.mark.parametrize(
    "line, cause",
    [
        (b"nonsense", "expected [section]"),
        (b"agentForwardng = false", "unknown setting"),
        (b"port = x", "not a port"),
        (b"acceptEnv = " + b"A " * 200, "longer than"),
        ("port = 0".encode("utf-16"), "UTF-8"),
        (b"acceptEnv = A\rport = 1", "line endings"),
    ],
)
def test_a_bad_line_is_named_and_widens_nothing(box, line, cause):
    box.settings.write_bytes(b"[ssh]\nacceptEnv = APP_*\n" + line + b"\n")
    said = box.fails("settings", "ls")
    assert f"{box.settings}:3: " in said and cause in said
    assert arrived(box, "-oSendEnv=*") == set()
    assert f"{box.settings}:3: " in box.log()
    channel = box.transport().open_session()
    channel.request_forward_agent(None)
    channel.exec_command("echo ${SSH_AUTH_SOCK-none}")
    assert channel.makefile("rb").read() == b"none\n"
