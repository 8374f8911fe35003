"""Sandboxes in Kubernetes, made by a user who has only the rights that the manual lists."""

import json
import os
import pty
import signal
from pathlib import Path

import pytest

import engine
import env_files
from harness import TIMEOUT, read_until, wait_until
from world import KEY

GIT = ["git", "-c", "user.name=A", "-c", "user.email=a@example.test"]
ADMIN = Path(engine.variables()["SBX_TEST_ADMIN"])


def admin(site, *words, **options):
    return site.run(["kubectl", "--kubeconfig", ADMIN, *words], **options)


def objects(site, kinds="pods,persistentvolumeclaims,networkpolicies"):
    return json.loads(admin(site, "get", "--all-namespaces", "-ojson", kinds).stdout)["items"]


def pod(site, name="demo"):
    return "sbx-" + site.json("inspect", name)["id"]


def status(site):
    return site.json("inspect", "demo")["status"]


def refusal(site, *words):
    said = site.fails("create", "--name", "demo", *engine.flags(), *words)
    assert site.json("ls") == []
    return said


def kill_stream(site):
    os.kill(engine.carrier(site), signal.SIGKILL)


def kill_pod(site):
    admin(site, "delete", "pod", pod(site), "--grace-period=0", "--force")


def kill_apiserver(site):
    os.kill(int(ADMIN.with_name("apiserver.pid").read_text()), signal.SIGKILL)


def test_life_cycle(site):
    engine.create(site, "demo", "--memory", "64m", "--cpus", "0.5", "-e", "TOKEN=ours-alone")
    site.create("local")
    assert site.sbx("--cloud", "ls", "-q").stdout == "demo\n"
    described = admin(site, "get", "pod", pod(site), "-ojson").stdout
    limits = json.loads(described)["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"cpu": "500m", "memory": "67108864"} and "ours-alone" not in described
    script = "id -u; pwd; ! ls /run/secrets /var/run/secrets; echo kept >file"
    assert site.inside(script) == "1000\n/home/agent/workspace\n"
    assert "cannot mount" in site.fails("mount", "demo", site.project)
    assert "cannot save the root" in site.fails("template", "save", "demo", "saved")

    site.sbx("--cloud", "stop", "demo")
    assert status(site) == "stopped"
    wait_until(lambda: not objects(site, "pods"), "the probe's end")
    ours, theirs = pty.openpty()
    assert site.ssh("demo.sbx", "cat workspace/file", stderr=theirs).stdout == "kept\n"
    read_until(ours, b"Starting the pod")

    site.sbx("--cloud", "rm", "--all", "--force")
    assert site.sbx("ls", "-q").stdout == "local\n"
    wait_until(lambda: not objects(site), "the cluster to be empty")


def test_it_stays_with_its_cluster(site):
    config = site.home / "kubeconfig"
    config.write_text(Path(engine.variables()["KUBECONFIG"]).read_text())
    site.env["KUBECONFIG"] = "../home/kubeconfig"
    site.sbx("create", "--name", "demo", *engine.flags(), "shell")
    for words in (
        "set-cluster elsewhere --server=https://127.0.0.1:1",
        "set-context elsewhere --cluster=elsewhere --user=user",
        "use-context elsewhere",
        "set-context test --namespace=open",
    ):
        site.run(["kubectl", "config", *words.split()])
    site.sbx("stop", "demo")
    site.ssh("demo.sbx", "true")
    site.run(["kubectl", "config", "set-context", "test", "--cluster=elsewhere"])
    assert "now leads to https://127.0.0.1:1" in site.fails("rm", "-f", "demo")
    site.run(["kubectl", "config", "set-context", "test", "--cluster=test"])
    said = site.fails("create", "--name", "second", *engine.flags(), "shell")
    assert "127.0.0.1:1" in said and "check that the cluster answers" in said


def test_jobs_outlive_the_stream(site):
    engine.create(site, "demo")
    job = site.inside("sleep 999 </dev/null >/dev/null 2>&1 & echo $!")
    # The far end hears nothing, and so still holds the proxy's port.
    os.kill(stopped := engine.carrier(site), signal.SIGSTOP)
    os.kill(site.init_pid(), signal.SIGKILL)
    wait_until(lambda: status(site) == "disconnected", "the trunk's end")
    site.sbx("--cloud", "prune", "--force")
    site.ssh("demo.sbx", f"kill -0 {job}")
    assert "403" in site.inside("wget -qO- http://denied.test/ 2>&1 || true")
    os.kill(stopped, signal.SIGKILL)


def test_a_taken_proxy_port_is_reported_and_taken_back(site):
    engine.create(site, "demo")
    listen = "nc -ll -p 65128 -e true & echo $! >/tmp/squatter; wait $!"
    squat = f"until [ -e /tmp/leave ]; do {listen}; sleep 0.1; done"
    site.inside(f"({squat}) </dev/null >/dev/null 2>&1 &")
    kill_stream(site)
    wait_until(lambda: status(site) == "disconnected", "the trunk's end")
    held = "netstat -ltn | grep :65128 | grep -v 127.0.0.1 || true"
    ask = ["kubectl", "exec", pod(site), "--", "sh", "-c", held]
    wait_until(lambda: site.run(ask).stdout, "the port to be taken")
    leave = "touch /tmp/leave; kill $(cat /tmp/squatter)"
    said = site.sbx("exec", "demo", "sh", "-c", leave).stderr
    assert "has no network" in said and "65128" in said
    fetch = "wget -qO- http://denied.test/ 2>&1 || true"
    wait_until(lambda: "403" in site.inside(fetch), "the network's return")


def test_a_silent_stream_is_given_up(site):
    engine.create(site, "demo")
    client = site.hold()
    os.kill(engine.carrier(site), signal.SIGSTOP)
    assert client.wait(TIMEOUT) == 255
    site.ssh("demo.sbx", "true")


@pytest.mark.parametrize("kill", [kill_stream, kill_pod, kill_apiserver])
def test_a_broken_transfer_never_succeeds(site, kill):
    engine.create(site, "demo")
    site.inside("truncate -s 50G /tmp/endless; mkdir /tmp/up")
    # This one has exited by the time of the kill, and most of its output is still on the way.
    short = "head -c 4300000 /dev/zero"
    readers = [
        site.start([*argv, script])
        for script in ("cat /tmp/endless", short)
        for argv in (
            site.client("ssh", "demo.sbx"),
            site.client("ssh", "demo.fast.sbx"),
            [site.program, "exec", "demo", "sh", "-c"],
        )
    ]
    with open("/dev/zero") as zeros:
        writer = site.start(site.client("ssh", "demo.sbx", "echo; cat >/dev/null"), stdin=zeros)
    copy = site.start([site.program, "cp", "demo:/tmp/endless", "copy"])
    with open(endless := site.home / "endless", "wb") as sparse:
        sparse.truncate(50 << 30)
    fetched = site.home / "fetched"
    transfers = [
        site.start(site.client("scp", "demo.sbx:/tmp/endless", fetched)),
        site.start([site.program, "cp", endless, "demo:/tmp/up/"]),
    ]
    for child in (*readers, writer):
        assert child.stdout.read(1)
    wait_until(lambda: any(site.project.iterdir()), "the copy to begin")
    wait_until(lambda: fetched.exists() and site.inside("ls -A /tmp/up"), "the others to begin")
    kill(site)
    assert all(child.wait() != 0 for child in transfers)
    for child in readers:
        size = 1 + len(child.stdout.read())
        assert child.wait() != 0 or (size == 4300000 and child.args[-1] == short)
    assert writer.wait() != 0 and copy.wait() != 0
    assert not (site.project / "copy").exists()
    wait_until(lambda: site.ssh("demo.sbx", "true", check=False).returncode == 0, "its return")


def test_a_cluster_that_does_not_enforce_the_policy_is_refused(site):
    site.sbx("settings", "set", "cloud.namespace", "open")
    assert "accept that with --network cluster" in refusal(site, "shell")
    wait_until(lambda: not objects(site), "the cluster to be empty")
    engine.create(site, "demo", "--network", "cluster")
    assert site.inside("echo ${https_proxy-none}; nc 10.77.0.1 6443 </dev/null") == "none\n"


def test_the_clusters_own_reasons_are_given(site):
    assert "ErrImageNeverPull" in refusal(site, "-t", "localhost/absent", "--pull=never", "shell")
    assert 'RuntimeClass "absent" not found' in refusal(site, "--runtime", "absent", "shell")
    site.sbx("settings", "set", "cloud.startTimeout", "4")
    assert "Insufficient cpu" in refusal(site, "--cpus", "4000", "shell")
    site.sbx("settings", "set", "cloud.storageClass", "absent")
    assert "unbound immediate PersistentVolumeClaims" in refusal(site, "shell")
    site.sbx("settings", "set", "cloud.namespace", "default")
    assert "you may not create pods in the namespace 'default'" in refusal(site, "shell")
    wait_until(lambda: not objects(site), "the cluster to be empty")


@pytest.mark.parametrize(
    "words, said",
    [
        (["shell", "."], "a cloud sandbox cannot mount"),
        (["--clone", "shell"], "--clone needs a PATH"),
        (["--clone", "shell", "."], "cannot clone"),
        (["--strategy", "copy", "shell", "."], "only the strategy clone"),
        (["--strict", "shell"], "--strict does not work with --cloud"),
        (["--pids", "50", "shell"], "--pids does not work with --cloud"),
    ],
)
def test_what_cannot_work_is_refused(site, words, said):
    assert said in refusal(site, *words)


def saved(site):
    listed = ["git", "for-each-ref", "--format=%(refname:lstrip=2) %(subject)", "refs/sandboxes"]
    return site.run(listed).stdout.splitlines()


@pytest.fixture
def repository(site):
    (site.project / "tracked").write_text("one\n")
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "First"]):
        site.run([*GIT, *words])
    site.sbx("settings", "set", "cloud.image", "localhost/git")
    return site


def test_removal_lists_a_clones_work_and_force_saves_it(repository):
    site, git = repository, " ".join(GIT)
    site.sbx("--cloud", "create", "--name", "demo", "--clone", "shell", ".")
    site.inside(
        f"git init -q inner && {git} -C inner commit -q --allow-empty -m Inner && git add inner && "
        f"{git} commit -qm Second && echo two >tracked && {git} stash -qm Aside && "
        "touch new staged && git add staged && rm staged && echo mine >/tmp/status && "
        "git update-index --assume-unchanged tracked"
    )
    # More than a pipe holds, as the list of what the host has.
    commit = "commit refs/heads/long\ncommitter A <a@example.test> 0 +0000\ndata 0\n"
    site.run(["git", "fast-import"], input=commit * 9000)
    said = site.fails("rm", "demo")
    for lost in ("commits on main", "stash@{0}", "uncommitted: new", "of its own: inner"):
        assert lost in said
    assert "staged, and in no file: staged" in said and "uncommitted: tracked" in said
    assert site.inside("cat /tmp/status") == "mine\n" and saved(site) == []
    said = site.sbx("rm", "--force", "demo").stderr
    assert "refs/sandboxes/demo/main" in said and "uncommitted: new" in said
    assert saved(site) == ["demo/main Second", "demo/stash-0 On main: Aside"]
    assert site.run(["git", "show", "sandboxes/demo/stash-0:tracked"]).stdout == "two\n"


def test_a_one_off_run_saves_its_commits_or_stays(repository):
    site = repository
    run = ["--cloud", "run", "--rm", "--clone", "--name", "demo", "shell", "--", "sh", "-c"]
    site.sbx(*run, f"{' '.join(GIT)} commit -q --allow-empty -m Second")
    assert saved(site) == ["demo/main Second"] and site.json("ls") == []
    assert "its commits were not saved" in site.fails(*run, "echo [ >.git/config")
    assert "nothing was saved from 'demo'" in site.sbx("rm", "--force", "demo").stderr


def test_a_stuck_git_does_not_hang_removal(repository):
    site = repository
    site.sbx("--cloud", "create", "--name", "demo", "--clone", "shell", ".")
    site.inside("rm .git/config && mkfifo .git/config")
    removal = site.start([site.program, "rm", "--force", "demo"])
    assert removal.wait(60 + TIMEOUT) == 0 and site.json("ls") == []
    said = removal.stderr.read()
    assert b"nothing was saved from 'demo'" in said and b"did not finish within 60 s" in said


def test_a_clone_goes_there_and_work_comes_back(site):
    (site.project / "sub").mkdir()
    (site.project / "sub" / "tracked").write_text("one\n")
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "First"]):
        site.run([*GIT, *words])
    (site.project / "untracked").touch()
    site.sbx("settings", "set", "cloud.image", "localhost/git")
    run = ["--cloud", "run", "--clone", "shell", "--", "sh", "-c"]
    script = f"ls ..; echo two >tracked; {' '.join(GIT)} commit -qam Second"
    assert site.sbx(*run, script, cwd=site.project / "sub").stdout == "sub\n"
    assert site.sbx(*run, "cat tracked", cwd=site.project / "sub").stdout == "two\n"
    site.sbx("stop", "shell-sub")
    site.sbx("prune", "--force")
    assert "unfetched commits on main" in site.fails("rm", "shell-sub")
    site.run(["git", "fetch", "sandbox-shell-sub"])
    assert "--force" in (said := site.fails("rm", "shell-sub")) and "shell-sub' has" not in said
    site.inside("touch new", "shell-sub")
    assert "uncommitted: sub/new" in site.fails("rm", "shell-sub")
    site.run(["git", "push", "sandbox-shell-sub", "main:from-host"])
    assert "from-host" in site.inside("git branch", "shell-sub")
    site.sbx("rm", "-f", "shell-sub")
    assert site.run(["git", "remote"]).stdout == ""
    assert site.run(["git", "show", "sandboxes/shell-sub/main:sub/tracked"]).stdout == "two\n"


def test_a_secret_is_added_on_this_machine(wired):
    wired.allow("api.test")
    wired.sbx("secret", "set-custom", "--host", "api.test", "--env", "API_KEY", input=KEY)
    engine.create(wired, "demo", image="tools")
    assert wired.curl('-H "Authorization: Bearer $API_KEY" https://api.test/') == "hello\n"
    assert wired.seen("authorization") == [f"Bearer {KEY}"]
    assert wired.curl("--noproxy '*' -k https://10.77.0.1:6443/") == "failed\n"


def test_an_environment_is_refused_by_name_what_a_pod_cannot_have(site):
    refused = {
        "workspace": ".",
        "additionalWorkspaces": "[{path: .}]",
        "mounts": "{/data: .}",
        "ports": "[{sandbox: 80}]",
        "mcp": "{servers: [{name: one, command: cat}]}",
        "registries": "{registry.test: {secret: {value: x}}}",
        "secrets": "{github: {command: 'touch ran'}, openai: {value: x}}",
    }
    env_files.write(site, "".join(f"{key}: {value}\n" for key, value in refused.items()))
    said = site.fails("--cloud", "env", "create", "--force")
    assert all(f" {key}" in said for key in refused) and "secrets.github (" in said
    assert "openai" not in said and site.json("ls") == []


def test_an_environment_runs_in_the_cluster(site):
    env_files.write(
        site,
        "workspace: {path: ., clone: true}\nenv: {GREETING: hello}\n"
        "secrets: {github: {command: echo made-up, snapshot: true}}\n"
        "lifecycle: {preRemove: [{command: 'true'}]}\n"
        "sandboxOptions: {template: localhost/tools, pullPolicy: never}\n",
    )
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        site.run([*GIT, *words])
    done = site.sbx("--cloud", "env", "run", "--force", "--", "sh", "-c", "ls; echo $GREETING")
    assert done.stdout == "sbxenv.yaml\nhello\n" and "a pod and a volume" in done.stderr
    assert "No changes" in site.sbx("env", "plan").stdout
    assert site.sbx("--cloud", "env", "exec", "id", "-u").stdout == "1000\n"
    site.inside("git worktree add -q --detach ~/linked && touch ~/linked/new")
    removal = site.start([site.program, "--cloud", "env", "rm"], stdin=(ends := pty.openpty())[1])
    os.write(ends[0], b"y\n")
    assert b"a worktree that may have changes" in removal.stderr.read() and removal.wait() == 1
    site.sbx("--cloud", "env", "rm", "--force")
    wait_until(lambda: not objects(site), "the cluster to be empty")
