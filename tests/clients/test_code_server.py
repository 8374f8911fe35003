"""A real VS Code server, installed and reached in the way of Remote-SSH, and used in a browser."""

import json
import shutil

from harness import TIMEOUT, free_port, read_until
from installed_clients import CLIENTS, HERE, NODE_ENV

SETTINGS = {
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "files.autoSave": "off",
    "telemetry.telemetryLevel": "off",
    # The terminal's text is in the page only when no canvas draws it.
    "terminal.integrated.gpuAcceleration": "off",
    "terminal.integrated.localEchoEnabled": "off",
    "update.mode": "none",
    "workbench.startupEditor": "none",
}

START_SCRIPT = """{{
if [ ! -e pid ]; then
    mkdir -p server data/User && tar -xf server.tar -C server || exit
    echo '{settings}' >data/User/settings.json
    EXTENSIONS_GALLERY='{{}}' nohup server/bin/node server/share/code-server/out/node/entry.js \\
        --bind-addr 127.0.0.1:{port} --auth none --user-data-dir ~/data --disable-telemetry \\
        --disable-update-check --disable-workspace-trust >log 2>&1 </dev/null &
    echo $! >pid
fi
until kill -0 "$(cat pid)" || {{ cat log >&2; exit; }}; grep -q 'server listening' log; do
    sleep 0.05
done
echo "pid==$(cat pid)=="
}}
"""


def connect(box, socks_port, port):
    """Returns the ssh, and the line that names the server's process."""
    argv = box.client("ssh", "-T", "-D", f"127.0.0.1:{socks_port}", "demo.sbx", "bash")
    ssh = box.start(argv, stderr=None)
    ssh.stdin.write(START_SCRIPT.format(settings=json.dumps(SETTINGS), port=port).encode())
    return ssh, read_until(ssh.stdout, b"==\n")


def test_code_server_edits_runs_a_terminal_and_outlives_the_connection(box):
    archive, socks_port, port = box.root / "server.tar", free_port(), free_port()
    box.run(["tar", "-cf", archive, "-C", CLIENTS / "code-server", "bin", "lib", "share"])
    box.run(box.client("scp", archive, "demo.sbx:"))
    (box.project / "note.txt").write_text("from the host\n")
    ssh, server = connect(box, socks_port, port)

    url = f"http://127.0.0.1:{port}/?folder={box.project}"
    env = {**NODE_ENV, "CHROMIUM": shutil.which("chromium"), "TMPDIR": str(box.top)}
    browser = box.start(["node", HERE / "workbench.js", socks_port, url], env=env, stderr=None)

    def step(*words):
        browser.stdin.write(json.dumps(words).encode() + b"\n")
        read_until(browser.stdout, b"done\n")

    try:
        step("open")
        step("append", "note.txt", "saved")
        assert (box.project / "note.txt").read_text() == "from the host\nsaved"
        step("openTerminal", "agent@demo")
        step("run", "kept=42; echo $SANDBOX_NAME >name; echo set-$kept", "set-42")
        assert (box.project / "name").read_text() == "demo\n"

        ssh.kill()
        ssh.wait()
        assert connect(box, socks_port, port)[1] == server
        step("run", "echo still-$kept", "still-42")
    finally:
        browser.stdin.close()
        browser.wait(TIMEOUT)
    assert browser.returncode == 0
