"""An environment's MCP servers, with the official SDK's client and a real server from npm."""

import json
import tomllib
from pathlib import Path

import pytest
from env_files import ask, copy_example, marked, names, notes, write, write_script
from harness import is_alive, read_until, wait_until

MCP = Path(__file__).parent / "mcp"
CLIENT_MOUNT = f"additionalWorkspaces: [{{path: {MCP}, target: /opt/mcp, readOnly: true}}]\n"
SERVER = "mcp: {servers: [{name: tool, command: ~/tool}]}\n"
CROWD = """import socket
clients = [socket.socket(socket.AF_UNIX) for _ in range(65)]
for client in clients[:64]:
    client.connect("/run/sbx/mcp.sock")
    client.send(b"tool\\n")
    assert client.recv(1) == b"\\n"
clients[64].connect("/run/sbx/mcp.sock")
print(clients[64].recv(100))
"""


def call(sbx, sandbox, server, tool, **arguments):
    """Calls a tool from inside, knowing only what an agent would find there."""
    setting = json.loads(sbx.inside("cat ~/.mcp.json", sandbox))["mcpServers"][server]
    client = ["node", "/opt/mcp/client.js", json.dumps(setting), tool, json.dumps(arguments)]
    return sbx.sbx("exec", sandbox, *client).stdout


def connect(sbx, name="tool"):
    result = sbx.sbx("exec", "-i", "demo", "sbx-mcp", name, input="ping\n", check=False)
    return result.stdout if result.returncode == 0 else result.stderr


def hold(sbx):
    """A client that stays connected, and the pid that its server prints."""
    client = sbx.start([sbx.program, "exec", "-i", "demo", "sbx-mcp", "tool"])
    return client, int(read_until(client.stdout, b"\n"))


def test_the_example_runs_a_real_server_on_the_host_across_restarts(fresh):
    copy_example(fresh, "mcp-server")
    write(fresh, CLIENT_MOUNT, "client.yaml", head="")
    fresh.env["PATH"] += f":{MCP}/node_modules/.bin"
    note = fresh.home / "outside" / "note"
    note.parent.mkdir()
    text = "only on the host\n" * 20_000
    note.write_text(text)
    flags = ["--env-arg=agent=shell", f"--env-arg=notes={note.parent}", ".", "client.yaml"]
    assert "server-filesystem/dist/index.js" in ask(fresh, "create", *flags)[0]
    assert fresh.inside(f"test -e {note} || echo absent", "notes") == "absent\n"
    assert call(fresh, "notes", "notes", "read_text_file", path=str(note)) == text
    fresh.sbx("stop", "notes")
    fresh.sbx("daemon", "restart")
    fresh.sbx("env", "run", "-d", "--no-input", *flags)
    call(fresh, "notes", "notes", "write_file", path=str(note), content="written")
    assert note.read_text() == "written"


def test_a_url_server_gets_its_rule_for_as_long_as_the_file_has_it(fresh):
    port = int(read_until(fresh.start(["node", MCP / "http_server.js"]).stdout, b"\n"))
    server = f"mcp: {{servers: [{{name: web, url: 'http://localhost:{port}/mcp'}}]}}\n"
    check = ["policy", "check", "network", "--sandbox", "demo", f"localhost:{port}"]
    write(fresh, "workspace: .\n" + CLIENT_MOUNT + server)
    assert f"localhost:{port} on this machine" in ask(fresh, "create")[0]
    assert call(fresh, "demo", "web", "greet") == "hello"
    fresh.sbx(*check)
    write(fresh, "workspace: .\n" + CLIENT_MOUNT)
    ask(fresh, "run", "-d")
    fresh.fails(*check)
    assert json.loads(fresh.inside("cat ~/.mcp.json")) == {"mcpServers": {}}


def test_a_server_starts_only_once_approved_and_only_for_its_own_sandbox(fresh):
    write_script(fresh.home / "tool", 'echo ran >>~/notes; echo "$* $TOKEN$(ls -A)"; cat')
    write(fresh, "workspace: .\nenv: {TOKEN: inner}\n")
    fresh.sbx("env", "create", "-f")
    write(fresh, "workspace: .\nenv: {TOKEN: inner}\n" + SERVER)
    asked = ask(fresh, "run", "-d", answers="n", status=1)[0]
    assert "+ mcp.tool (runs on this machine whenever the sandbox asks)" in asked
    assert "has no MCP server" in connect(fresh)
    fresh.sbx("env", "run", "-df", env={"TOKEN": "outer"})
    fresh.create("other")
    assert "has no MCP server" in fresh.fails("exec", "other", "sbx-mcp", "tool")
    for name in ("other", "../tool", "tool x", str(fresh.home / "tool")[-60:]):
        assert "no such MCP command" in connect(fresh, name)
    assert "did not answer" in connect(fresh, "a" * 100) and notes(fresh) == []
    assert connect(fresh) == " \nping\n"
    write(fresh, "workspace: .\n" + SERVER.replace("~/tool", "~/tool, args: [changed]"))
    assert "--force" in fresh.fails("env", "run", "-d")
    assert connect(fresh) == " \nping\n"
    assert [event["detail"] for event in fresh.json("events") if event["type"] == "mcp"] == [
        "tool"
    ] * 2


def test_approval_pins_the_resolved_path(fresh):
    first, second = (write_script(fresh.home / name, f"echo {name}") for name in ("one", "two"))
    link = fresh.home / "tool"
    link.symlink_to(first)
    write(fresh, SERVER)
    fresh.sbx("env", "create", "-f")
    link.unlink()
    link.symlink_to(second)
    assert connect(fresh) == "one\n"
    assert marked(ask(fresh, "run", "-d")[0]) == [f"~ mcp.tool.program: {first} -> {second}"]
    assert connect(fresh) == "two\n"
    second.unlink()
    second.symlink_to(first)
    assert "its program has moved" in connect(fresh)


@pytest.mark.parametrize("exists", [False, True], ids=["created", "moved"])
def test_a_program_from_initialize_needs_a_second_approval(fresh, exists):
    built = write_script(fresh.home / "built", "echo built")
    write(fresh, SERVER + "lifecycle: {initialize: [{command: ln -sf built ~/tool}]}\n")
    for answer in "ny":
        (fresh.home / "tool").unlink(missing_ok=True)
        if exists:
            write_script(fresh.home / "tool", "echo old")
        assert names(fresh) == []
        second = ask(fresh, "create", answers="y" + answer, status=int(answer == "n"))[1]
        assert marked(second)[0].endswith(f"-> {built}")
    assert connect(fresh) == "built\n"


def test_skipping_disables_commands_until_a_run_without_it(fresh):
    write_script(fresh.home / "tool", "echo $$; exec sleep 999")
    write(fresh, SERVER)
    fresh.sbx("env", "create", "-f", "--skip-host-commands")
    assert "has disabled it" in connect(fresh)
    assert "+ mcp.tool" in ask(fresh, "run", "-d")[0]
    client, server = hold(fresh)
    fresh.sbx("env", "plan", "--skip-host-commands")
    assert is_alive(server)
    fresh.sbx("env", "run", "-d", "--skip-host-commands")
    assert not is_alive(server) and client.wait() == 0
    fresh.sbx("stop", "demo")
    fresh.sbx("daemon", "restart")
    fresh.sbx("env", "exec", "true")
    assert "has disabled it" in connect(fresh)
    fresh.sbx("env", "run", "-d")
    assert is_alive(hold(fresh)[1])


@pytest.mark.parametrize("how", ["client", "stop", "rm", "file"])
def test_a_server_and_its_children_end(fresh, how):
    write_script(fresh.home / "tool", "trap '' TERM; sleep 999 & echo $!; wait")
    write(fresh, SERVER)
    fresh.sbx("env", "create", "-f")
    client, sleeper = hold(fresh)
    if how == "client":
        client.terminate()
    else:
        write(fresh, "")
        words = {"stop": "stop --force demo", "rm": "env rm -f", "file": "env run -df"}[how]
        fresh.sbx(*words.split())
    wait_until(lambda: not is_alive(sleeper), "the server's child to end")


def test_a_sandbox_cannot_start_servers_without_end(fresh):
    write(fresh, "mcp: {servers: [{name: tool, command: cat}]}\n")
    fresh.sbx("env", "create", "-f")
    assert fresh.sbx("exec", "demo", "python3", "-c", CROWD).stdout.count("too many") == 1
    wait_until(lambda: connect(fresh) == "ping\n", "room for another server")


def test_a_servers_complaints_go_to_the_log_escaped(fresh):
    write_script(fresh.home / "tool", r"printf 'bad\033[2J\n' >&2")
    write(fresh, SERVER)
    fresh.sbx("env", "create", "-f")
    assert connect(fresh) == ""
    wait_until(lambda: r"demo: MCP server tool: bad\x1b[2J" in fresh.log(), "the log's line")


@pytest.mark.parametrize(
    "agent, path, key",
    [
        ("claude", "~/.claude.json", "mcpServers"),
        ("codex", "/etc/codex/config.toml", "mcp_servers"),
        ("copilot", "~/.copilot/mcp-config.json", "mcpServers"),
        ("opencode", "~/.config/opencode/opencode.json", "mcp"),
    ],
)
def test_each_agent_is_told_in_its_own_settings(fresh, agent, path, key):
    """tests/clients/test_agents_mcp.py has the real agents read these."""
    write(fresh, f'schemaVersion: "2"\nkind: sandbox\nname: {agent}\n', "kit/spec.yaml", head="")
    head = f'schemaVersion: "1"\nagent: {agent}\nname: demo\nkits: [kit]\n'
    write(fresh, "", head=head)
    fresh.sbx("env", "create", "-f")
    own = {} if agent == "codex" else {"own": {"url": "kept"}}
    if own:
        fresh.inside(f"mkdir -p $(dirname {path}); echo '{json.dumps({key: own})}' >{path}")
    servers = "[{name: a.b, command: cat}, {name: web, url: 'https://mcp.test/?a=1'}]"
    write(fresh, f"mcp: {{servers: {servers}}}\n", head=head)
    fresh.sbx("env", "run", "-df")
    fresh.sbx("reset-root", "--force", "demo")
    fresh.sbx("env", "run", "-d")
    found = (json if own else tomllib).loads(fresh.inside(f"cat {path}"))[key]
    assert "/run/sbx/bin/sbx-mcp" in found.pop("a.b")["command"]
    assert found.pop("web")["url"] == "https://mcp.test/?a=1" and found == own


def test_broken_settings_are_left_alone_and_lock_nobody_out(fresh):
    write(fresh, "")
    fresh.sbx("env", "run", "-f", "--", "sh", "-c", "echo broken >~/.mcp.json")
    write(fresh, "mcp: {servers: [{name: tool, command: cat}]}\n")
    result = fresh.sbx("env", "run", "-f", "--", "cat", "/home/agent/.mcp.json")
    assert result.stdout == "broken\n" and "was not told" in result.stderr
