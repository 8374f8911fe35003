"""The installed man pages, as man shows them, against the installed programs."""

import json
import re
import textwrap

import pytest

from harness import PREFIX
from test_commands import all_commands


def man(sbx, page, width=2000):
    env = {"MANPATH": f"{PREFIX}/share/man", "MANWIDTH": str(width), "LC_ALL": "C.UTF-8"}
    result = sbx.run(["man", "--warnings=w", page], env=env)
    assert result.stderr == ""
    return result.stdout


def section(text, title):
    return re.search(rf"^{title}\n(.*?)^\S", text, re.M | re.S)[1]


def squeeze(text):
    return " ".join(text.split())


def example(text):
    return textwrap.dedent(re.search(r"(^ {14}\S.*\n)(^ {14}.*\n)+", text, re.M)[0])


@pytest.mark.parametrize("page", ["sbx", "sbxd", "sbx-settings", "sbxenv.yaml"])
def test_a_page_has_no_warning_and_fits_a_terminal(fresh, page):
    text = man(fresh, page, width=80)
    assert f"sbx {fresh.json('version')['client']['version'][1:]}" in text.splitlines()[-1]
    assert max(map(len, text.splitlines())) <= 80


def test_each_command_says_what_its_help_says(fresh):
    page = man(fresh, "sbx")
    parts = re.split(r"^   sbx (.*)\n", section(page, "COMMANDS"), flags=re.M)[1:]
    assert [name.split() for name in parts[::2]] == all_commands(fresh)
    everywhere = squeeze(section(page, "OPTIONS")).removeprefix("Every command takes these. ")
    for name, text in zip(parts[::2], parts[1::2]):
        said = squeeze(fresh.sbx(*name.split(), "--help").stdout)
        assert everywhere in said
        for only_in_help in ("Usage:", "Flags:", everywhere):
            said = said.replace(only_in_help, "")
        assert squeeze(text) == squeeze(said)


def test_the_daemons_options_are_described(fresh):
    usage = fresh.run(["sbxd", "--help"], check=False).stderr
    page = man(fresh, "sbxd")
    assert f"usage: {squeeze(section(page, 'SYNOPSIS'))}\n" == usage
    assert re.findall(r"--[\w-]+", section(page, "OPTIONS")) == re.findall(r"--[\w-]+", usage)


def test_every_setting_is_described_and_the_example_works(fresh):
    page = man(fresh, "sbx-settings")
    for setting in fresh.json("settings", "ls"):
        assert f"{setting['key']} {setting['description']}." in squeeze(page)
    assert "(null)" not in page
    fresh.settings.parent.mkdir()
    fresh.settings.write_text(example(page))
    assert fresh.sbx("settings", "get", "ssh.acceptEnv").stdout == "LANG TZ APP_*\n"


def test_every_environment_key_is_described_and_the_example_works(fresh):
    page = man(fresh, "sbxenv.yaml")
    schema = json.loads((PREFIX / "share/sbx/sbxenv.schema.json").read_text())
    for key in schema["properties"]:
        assert re.search(rf"^ {{7}}(\w+, )*{key}\b", section(page, "DESCRIPTION"), re.M), key
        assert re.search(rf"^ {{7}}{key}\b", section(page, "KEYS"), re.M), key
    assert "sandboxOptions.usb[] Refused: sandboxes have no devices." in squeeze(page)
    (fresh.project / "sbxenv.yaml").write_text(example(page))
    assert fresh.json("env", "show")["ports"] == [{"sandbox": "3000", "host": "8080"}]
