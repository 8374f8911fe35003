"""Runs in a throw-away copy, from the command line and over HTTP."""

import fcntl
import http.client
import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from harness import TIMEOUT, is_alive, read_until, wait_until
from repository import PRIVATE, copies, host, snapshot

WAITS = "echo ready; exec sleep 999"


def one_off(box, script, strategy="auto"):
    return [box.program, "run", "--rm", "--strategy", strategy, "shell", ".", "--", "-c", script]


def leftovers(box):
    return box.sbx("ls", "-q").stdout.split() + copies(box)


class Api:
    def __init__(self, box):
        self.box = box
        box.sbx("daemon", "start", "-d")
        self.path = box.json("daemon", "status")["api_socket"]

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        self.box.clients.append(client)
        client.settimeout(TIMEOUT)
        client.connect(self.path)
        return client

    def open(self, method, path, body=None):
        connection = http.client.HTTPConnection("localhost")
        connection.sock = self.connect()
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body)
        return connection.getresponse()

    def call(self, method, path, body=None, status=200):
        with self.open(method, path, body) as response:
            answer = json.load(response)
            assert response.status == status, answer
            return answer

    def start(self, script, **sandbox):
        order = {"workspace": str(self.box.project), "command": ["sh", "-c", script]}
        run = self.call("POST", "/api/runs", order | {"sandbox": sandbox}, 201)
        return f"/api/runs/{run['id']}"

    def start_and_await(self, script, **sandbox):
        run = self.start(script, **sandbox)
        with self.open("GET", f"{run}/log") as log:
            assert log.readline() == b"ready\n"
        return run

    def outcome(self, run):
        ended = self.call("GET", f"{run}?wait=1")
        return ended["status"], ended["exit_code"], self.open("GET", f"{run}/log").read()


@pytest.fixture
def api(repo):
    return Api(repo)


@pytest.mark.parametrize("strategy", PRIVATE)
def test_the_copy_goes_after_success_failure_and_ctrl_c(repo, strategy):
    before = snapshot(repo.project, skip=[".git"])
    assert repo.run(one_off(repo, "echo x >>a; cat a", strategy)).stdout == "one\nx\n"
    assert repo.run(one_off(repo, "rm -r src; exit 7", strategy), check=False).returncode == 7
    child = repo.start(one_off(repo, f"chmod 0 src; {WAITS}", strategy), start_new_session=True)
    read_until(child.stdout, b"ready\n")
    os.killpg(child.pid, signal.SIGINT)
    assert child.wait() == 128 + signal.SIGINT
    assert leftovers(repo) == [] and snapshot(repo.project, skip=[".git"]) == before
    assert host(repo, "git remote; git for-each-ref refs/sandboxes") == ""


def test_a_one_off_clone_keeps_its_commits(repo):
    repo.run(one_off(repo, "git commit --allow-empty -m work", "clone"))
    assert host(repo, "git for-each-ref --format='%(subject)' refs/sandboxes") == "work\n"


def test_a_background_job_does_not_keep_a_run_going(repo):
    result = repo.run(one_off(repo, "sleep 999 & head -c 300000 /dev/zero; exit 5"), check=False)
    assert (result.returncode, len(result.stdout), leftovers(repo)) == (5, 300000, [])


def test_twenty_at_once(repo):
    strategies = ["auto", *PRIVATE] * 4
    script = "echo {} >>a; echo ready; read go; cat a"
    children = [repo.start(one_off(repo, script.format(n), s)) for n, s in enumerate(strategies)]
    for child in children:
        read_until(child.stdout, b"ready\n")
    for child in children:
        child.stdin.close()
    for number, child in enumerate(children):
        assert (child.stdout.read(), child.wait()) == (f"one\n{number}\n".encode(), 0)
    assert leftovers(repo) == [] and host(repo, "git status -s; git remote") == ""


def test_the_daemon_sweeps_what_a_crash_left_and_nothing_else(repo):
    repo.create("kept", "--strategy", "copy")
    living, crashing = (repo.start(one_off(repo, WAITS), start_new_session=True) for _ in range(2))
    for child in (living, crashing):
        read_until(child.stdout, b"ready\n")
    os.killpg(crashing.pid, signal.SIGKILL)
    crashing.wait()
    # Without its note, no command knows of the crash.
    for note in repo.state.glob("pending/*"):
        note.unlink()
    assert len(leftovers(repo)) == 6
    repo.sbx("daemon", "restart")
    wait_until(lambda: len(leftovers(repo)) == 4, "the sweep")
    assert "kept" in leftovers(repo) and living.poll() is None


def test_a_run_spares_another_sandbox_that_has_taken_its_name(repo):
    argv = one_off(repo, WAITS)
    run = repo.start([*argv[:2], "--name", "demo", *argv[2:]])
    read_until(run.stdout, b"ready\n")
    run.send_signal(signal.SIGSTOP)
    try:
        repo.sbx("rm", "--force", "demo")
        repo.create("demo")
        repo.sbx("exec", "demo", "touch", "/home/agent/kept")
    finally:
        run.send_signal(signal.SIGCONT)
    run.wait(TIMEOUT)
    repo.sbx("exec", "demo", "test", "-e", "/home/agent/kept")


def test_a_sweep_spares_a_sandbox_that_is_no_longer_abandoned(repo):
    repo.create("demo")
    folder = repo.state / "sandboxes/demo"
    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    (folder / "unfinished").touch()
    sweep = repo.start([repo.program, "daemon", "sweep"])
    waiter = re.compile(rf"-> FLOCK .* {sweep.pid} ")
    wait_until(lambda: waiter.search(Path("/proc/locks").read_text()), "the sweep's wait")
    (folder / "unfinished").unlink()
    os.close(lock)
    sweep.wait(TIMEOUT)
    repo.sbx("exec", "demo", "true")


def test_a_setting_moves_the_copies(repo):
    elsewhere = repo.root / "elsewhere"
    repo.sbx("settings", "set", "sandbox.copies", elsewhere)
    child = repo.start(one_off(repo, "echo ready; cat"))
    read_until(child.stdout, b"ready\n")
    assert len([*elsewhere.glob("*/copies/*/work/a")]) == 1 and copies(repo) == []
    child.stdin.close()
    assert child.wait() == 0 and [*elsewhere.glob("*/*/*")] == []
    repo.sbx("settings", "set", "sandbox.copies", repo.project / "tmp")
    assert "cannot give a sandbox" in repo.run(one_off(repo, "true"), check=False).stderr
    assert leftovers(repo) == [] and not (repo.project / "tmp").exists()


def test_a_run_gives_its_status_and_raw_output(repo, api):
    host(repo, "git branch old; echo new >a; git commit -qam new")
    run = api.start(r"cat a; echo x >a; printf '\377\0\r'", strategy="worktree", ref="old")
    assert api.outcome(run) == ("succeeded", 0, b"one\n\xff\0\r")
    run = api.start("cat a >&2; rm a; exit 3")
    assert api.outcome(run) == ("failed", 3, b"new\n")
    assert "strategy worktree" in api.call("GET", run)["message"]
    assert api.outcome(api.start("head -c 5000000 /dev/zero"))[2] == bytes(5_000_000)
    assert api.outcome(api.start("echo direct >>a", strategy="none"))[0] == "succeeded"
    assert host(repo, "cat a") == "new\ndirect\n"
    assert len(api.call("GET", "/api/runs")) == 4 and leftovers(repo) == []


def test_the_log_streams_and_a_run_outlives_the_daemon(repo, api):
    os.mkfifo(repo.project / "gate")
    run = api.start("echo first; cat gate", strategy="none")
    log = api.open("GET", f"{run}/log")
    assert log.readline() == b"first\n"
    running = api.call("GET", run)
    assert (running["status"], running["exit_code"]) == ("running", None)
    repo.sbx("daemon", "stop")
    repo.sbx("daemon", "start", "-d")
    (repo.project / "gate").write_text("last\n")
    assert log.read() == b"last\n"
    assert api.outcome(run) == ("succeeded", 0, b"first\nlast\n")


@pytest.mark.parametrize("script", [WAITS, f"trap '' TERM; {WAITS}", None])
def test_delete_cancels(repo, api, script):
    run = api.start_and_await(script) if script else api.start(WAITS)
    assert api.call("DELETE", run)["status"] == "cancelled"
    assert leftovers(repo) == []
    assert api.call("DELETE", run)["status"] == "cancelled"


def test_a_killed_supervisor_takes_its_run_along(repo, api):
    run = api.start_and_await(WAITS)
    record = json.loads((repo.state / "runs" / Path(run).name / "run.json").read_text())
    supervisor = int(record["supervisor"].split()[0])
    os.kill(supervisor, signal.SIGKILL)
    assert api.outcome(run) == ("failed", None, b"ready\n")
    wait_until(lambda: not leftovers(repo) and not is_alive(supervisor), "the removal")


def test_a_run_is_kept_for_an_hour_after_its_end(repo, api):
    recent, old, going = api.start("true"), api.start("true"), api.start_and_await(WAITS)
    for run in (recent, old):
        api.outcome(run)
    for run, minutes in ((recent, 55), (old, 65), (going, 65)):
        folder = repo.state / "runs" / Path(run).name
        repo.run(["touch", "-d", f"{minutes} minutes ago", folder, *folder.iterdir()])
    api.call("GET", f"{old}/log", status=404)
    repo.sbx("daemon", "sweep")
    assert {run.name for run in repo.state.glob("runs/*")} == {Path(recent).name, Path(going).name}
    api.call("DELETE", going)


def test_bad_requests(repo, api):
    good = {"workspace": str(repo.project), "command": ["true"]}
    for body, said in [
        ("", "invalid body"),
        ("[]", "invalid body"),
        ({"command": ["true"]}, "workspace"),
        (good | {"workflow": "ci"}, "workflow"),
        (good | {"command": "true"}, "array"),
        (good | {"command": []}, "array"),
        (good | {"command": ["echo", 1]}, "array"),
        (good | {"command": ["echo", "a\0b"]}, "invalid body"),
        (good | {"workspace": "project"}, "absolute"),
        (good | {"workspace": f"{repo.project}:/elsewhere"}, "TARGET"),
        (good | {"workspace": f"{repo.project}/a"}, "not a directory"),
        (good | {"workspace": str(repo.home)}, "home"),
        (good | {"sandbox": {"strategy": "fast"}}, "not 'fast'"),
        (good | {"sandbox": {"strategi": "copy"}}, "strategi"),
        (good | {"sandbox": {"ref": "nosuch"}}, "nosuch"),
        (good | {"sandbox": {"strategy": "cow", "ref": "main"}}, "a ref needs"),
    ]:
        assert said in api.call("POST", "/api/runs", body, 400)["message"], body
    for method, path, body, status in [
        ("GET", "/", None, 404),
        ("GET", "/api/runs/nosuch", None, 404),
        ("GET", "/api/runs/../log", None, 404),
        ("GET", "/api/runs/nosuch?wiat=1", None, 400),
        ("PUT", "/api/runs", "{}", 405),
        ("POST", "/api/runs", " " * 1_000_000, 413),
    ]:
        assert api.call(method, path, body, status)["message"]
    client = api.connect()
    client.sendall(b"SSH-2.0-other\r\n")
    assert client.recv(12) == b"HTTP/1.1 400"
    assert api.call("GET", "/api/runs") == [] and leftovers(repo) == []


def test_the_api_refuses_a_sandbox_that_was_given_its_socket(repo, api):
    os.link(api.path, repo.project / "api.sock")
    repo.create()
    script = "import socket as s; c = s.socket(s.AF_UNIX); c.connect('api.sock'); print(c.recv(12))"
    assert repo.sbx("exec", "demo", "python3", "-c", script).stdout == "b'HTTP/1.1 403'\n"
