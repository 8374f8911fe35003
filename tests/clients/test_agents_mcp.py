"""The real agents find an environment's MCP servers with no set-up."""

import shutil

import pytest
from env_files import write
from harness import PREFIX, read_until
from installed_clients import CLIENTS, HERE

AGENTS = CLIENTS / "agents"
# Claude Code asks this at its first start in any folder, and runs no server until then.
TRUST_FOLDER = """import json, os, pathlib
path = pathlib.Path.home() / ".claude.json"
trust = {"projects": {os.getcwd(): {"hasTrustDialogAccepted": True}}}
path.write_text(json.dumps({**json.loads(path.read_text()), **trust}))
"""


@pytest.mark.parametrize(
    "agent, sign",
    [("claude", "Connected"), ("codex", "enabled"), ("copilot", "("), ("opencode", "connected")],
)
def test_an_agent_lists_both_kinds(world, agent, sign):
    # The built-in kit, less the download.
    kit = (PREFIX / "libexec/sbx/kits" / agent / "spec.yaml").read_text().partition("\nsbx:")[0]
    write(world, kit, "kit/spec.yaml", head="")
    server = shutil.copy(HERE.parent / "mcp/http_server.js", world.root / "server.mjs")
    (world.root / "node_modules").symlink_to(AGENTS / "node_modules")
    port = int(read_until(world.start(["node", server]).stdout, b"\n"))
    write(
        world,
        f"""kits: [kit]
workspace: .
additionalWorkspaces: [{{path: {AGENTS}, target: /opt/agents, readOnly: true}}]
mcp:
  servers:
    - {{name: files, command: {AGENTS}/node_modules/.bin/mcp-server-filesystem, args: [.]}}
    - {{name: web, url: "http://localhost:{port}/mcp"}}
""",
        head=f'schemaVersion: "1"\nagent: {agent}\nname: demo\n',
    )
    world.sbx("env", "create", "--force")
    if agent == "claude":
        world.sbx("exec", "demo", "python3", "-c", TRUST_FOLDER)
    lines = world.inside(f"/opt/agents/node_modules/.bin/{agent} mcp list 2>&1").splitlines()
    for name in ("files", "web"):
        assert any(name in line and sign in line for line in lines), lines
