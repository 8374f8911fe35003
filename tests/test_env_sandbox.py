"""The sandbox that an environment makes: its mounts, ports, secrets, and removal."""

import base64
import json
import shutil
import signal
import socket

import pytest
from env_files import ask, at_terminal, copy_example, names, notes, write, write_script
from harness import free_port, read_until, wait_until
from test_kits import publish_agent
from test_templates import busybox, write_image
from world import KEY

KIT = 'schemaVersion: "2"\nkind: mixin\nname: extra\n'
COMMIT = "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m"


def secrets(sbx):
    return {row["name"]: row["source"] for row in sbx.json("secret", "ls")["secrets"]}


def test_the_file_selects_kits_mounts_variables_and_options(fresh):
    fresh.setup()
    for folder in ("lib", "data"):
        (fresh.root / folder).mkdir()
        (fresh.root / folder / "file").write_text(f"{folder}\n")
    kit = """args: {a: {default: "0"}, b: {default: "0"}}
setup: {install: [{command: 'echo ${{ kit.args.a }} ${{ kit.args.b }} $OLD >~/kit'}]}
"""
    write(fresh, KIT + kit, "kit/spec.yaml", head="")
    write(
        fresh,
        """workspace: .
additionalWorkspaces: [{path: ../lib, readOnly: true, target: /opt/lib}]
mounts: {/data: ../data}
env: {OLD: 1.10, ANSWER: no, AGENT: 007}
kits: [{source: kit, args: {a: file, b: file}}]
sandboxOptions: {cpus: 0, gpu: false}
""",
    )
    created = fresh.sbx("env", "create", "--force", "--kit-args-file", "/dev/stdin", input="b=flag")
    assert created.stdout == "Sandbox 'demo' created\n" and "ssh demo.sbx" in created.stderr
    script = "echo $OLD $ANSWER $AGENT; cat ~/kit /*/lib/file /data/file; touch /opt/lib/x /data/x"
    said = fresh.ssh("demo.sbx", script, check=False).stdout
    assert said == "1.10 no 007\nfile flag 1.10\nlib\ndata\n"
    assert (fresh.root / "data/x").exists() and not (fresh.root / "lib/x").exists()
    assert fresh.sbx("env", "create").stdout == "Sandbox 'demo' exists\n"


@pytest.mark.root
def test_the_file_sets_limits(fresh):
    write(fresh, "sandboxOptions: {memory: 512m, cpus: 1}\n")
    fresh.sbx("env", "create", "--force")
    limits = fresh.json("inspect", "demo")["limits"]
    assert (limits["memory"], limits["cpus"]) == (512 << 20, 1)


def test_run_starts_or_joins_and_exec_runs_a_command(fresh):
    write(fresh, "entrypoint: [echo, entry]\ncmd: [default]\n")
    assert fresh.sbx("env", "run", "-f").stdout == "entry default\n"
    assert fresh.sbx("env", "run", "--", "own").stdout == "entry own\n"
    fresh.sbx("stop", "demo")
    assert fresh.sbx("env", "run", "-d").stdout.strip() == fresh.json("inspect", "demo")["id"]
    assert fresh.sbx("env", "exec", "pwd", "-P").stdout == "/home/agent/workspace\n"
    flags = ["-i", "-w", "/tmp", fresh.project, "-e", "A=a", "-u", "root"]
    script = "echo $PWD $A $(id -u) $(cat) $*; exit 7"
    command = ["sh", "-c", script, "sh", "--", "-x"]
    result = fresh.sbx("env", "exec", *flags, "--", *command, input="in", cwd="/", check=False)
    assert (result.stdout, result.returncode) == ("/tmp a 0 in -- -x\n", 7)
    assert fresh.sbx("env", "exec", "--", "echo", "--", "x").stdout == "-- x\n"
    assert "cannot enter" in fresh.fails("env", "exec", "-w", "", "echo", "-n", status=125)
    assert "command is missing" in fresh.fails("env", "exec", ".", "--", status=125)


def test_exec_offers_to_create_the_sandbox_at_a_terminal(fresh):
    write(fresh, "workspace: .\n")
    ask(fresh, "exec", "touch", "made")
    assert (fresh.project / "made").exists()


def test_the_files_can_be_neither_changed_nor_moved_from_inside(fresh):
    top = write(fresh, "workspace: .\n")
    deep = write(fresh, "env: {A: 1}\n", "a/b/more.yaml", head="")
    assert f"read-only in the sandbox: {deep}" in ask(fresh, "create", ".", deep)[0]
    attempts = """for f in sbxenv.yaml a/b/more.yaml; do
        echo x >>$f && echo wrote; sudo umount $f && echo unmounted; mv $f moved && echo moved
        rm -f $f && echo removed; touch new; mv new $f && echo replaced; ln $f hard && echo linked
    done; mv a/b a/c && echo moved; mv a z && echo moved; touch a/b/own && echo done"""
    assert fresh.inside(attempts) == "done\n"
    # Editors save by renaming, which drops a mount.
    write(fresh, "workspace: .\n# Edited\n", "draft").rename(top)
    wait_until(lambda: fresh.inside("test -w sbxenv.yaml || echo safe"), "the guard's return")
    assert fresh.inside(attempts) == "done\n" and "# Edited" in fresh.inside("cat sbxenv.yaml")
    fresh.sbx("stop", "demo")
    assert fresh.inside(attempts) == "done\n"


def test_a_file_is_guarded_in_a_sandbox_that_was_created_without_that(fresh):
    write(fresh, "workspace: .\nsandboxOptions: {writableEnvFiles: true}\n")
    write(fresh, "env: {A: 1}\n", "local.yaml", head="")
    fresh.sbx("env", "create", "-f")
    writable = "for f in *.yaml; do test ! -w $f || echo $f; done"
    assert fresh.inside(writable) == "local.yaml\nsbxenv.yaml\n"
    write(fresh, "workspace: .\n")
    for paths, left in [(["."], "local.yaml\n"), ([".", "local.yaml"], "")]:
        said = fresh.sbx("env", "create", "-f", *paths).stderr
        assert "+ restart: " in said and "wait" not in said and fresh.inside(writable) == left
    assert "No changes" in fresh.sbx("env", "plan", ".", "local.yaml").stdout


def test_a_file_that_is_a_link_is_guarded_with_what_it_leads_to(fresh):
    write(fresh, "workspace: .\n", "real.yaml")
    (fresh.project / "sbxenv.yaml").symlink_to("real.yaml")
    fresh.sbx("env", "create", "-f")
    attempts = "echo x >>real.yaml || mv real.yaml a || ln -sf a sbxenv.yaml || echo none"
    assert fresh.inside(attempts) == "none\n"


def test_a_link_to_a_shared_file_keeps_working_unless_a_sandbox_could_replace_it(fresh):
    (fresh.project / "sbxenv.yaml").symlink_to(write(fresh, "workspace: .\n", "../shared.yaml"))
    fresh.sbx("env", "create", "-f")
    fresh.sbx("env", "run", "-d")
    fresh.create("other")
    assert "may have planted it" in fresh.fails("env", "run", "-d")


def test_the_plan_names_a_repository_beyond_the_workspace(fresh):
    write(fresh, "workspace: .\n")
    assert "cannot clone the workspace" in fresh.fails("env", "plan", "--clone")
    script = f"git init -q; git add .; {COMMIT} first; git worktree add -q ../linked"
    fresh.run(["sh", "-ec", script])
    repository = f"{fresh.project}/.git"
    assert f"{repository} is cloned" in fresh.sbx("env", "plan", "--clone", "../linked").stdout
    assert f"read-write: {repository}" in ask(fresh, "create", "../linked")[0]
    assert len(fresh.json("inspect", "demo")["mounts"]) == 2


def test_a_writable_file_is_called_out_and_its_changes_still_need_approval(fresh):
    write(fresh, "workspace: .\nsandboxOptions: {writableEnvFiles: true}\n")
    assert "the sandbox can change what later runs" in ask(fresh, "create")[0]
    fresh.inside("echo 'lifecycle: {initialize: [{command: echo out >~/notes}]}' >>sbxenv.yaml")
    assert "> lifecycle.initialize[0]" in fresh.fails("env", "run") and notes(fresh) == []


def test_secrets_and_bindings_are_provisioned_at_creation_and_only_bindings_outlive_it(world):
    world.allow("api.test,other.test")
    text = f"""secrets:
  my-api: {{value: {KEY}}}
  github: {{command: echo token}}
bindings: {{my-api: {{apiKey: {{domains: [api.test]}}}}}}
"""
    calls = '-H "Authorization: Bearer $MY_API_API_KEY" https://api.test/ https://other.test/'
    write(world, text)
    world.sbx("secret", "set", "openai", input="global")
    world.sbx("env", "create", "-f")
    assert secrets(world) == {"openai": "stored", "my-api": "stored", "github": "command"}
    write(world, text.replace(KEY, "changed").replace("api.test", "other.test"))
    assert "secrets.my-api (waits for a new sandbox)" in world.sbx("env", "run", "-df").stderr
    world.curl(calls)
    assert world.seen("authorization") == [f"Bearer {KEY}", "Bearer proxy-managed"]
    assert KEY not in world.inside("env")
    assert world.run(["grep", "-rlF", KEY, world.state], check=False).stdout == ""
    assert "- secrets.my-api" in ask(world, "rm")[0]
    assert secrets(world) == {"openai": "stored", "my-api": "binding"}
    assert "goes to api.test, other.test" in ask(world, "create")[0]
    world.curl(calls)
    assert world.seen("authorization")[2:] == ["Bearer changed"] * 2
    assert "- bindings.my-api" in ask(world, "rm", "--prune-bindings")[0]
    assert secrets(world) == {"openai": "stored"}


def test_a_binding_sends_a_stored_secret_only_from_sandboxes_that_ask_for_it(online):
    online.sbx("secret", "set", "openai", input=KEY)
    write(online, "bindings: {openai: {apiKey: {domains: [api.test]}}}\n")
    online.sbx("env", "create", "-f", "--name", "bound")
    call = '-H "Authorization: Bearer $OPENAI_API_KEY" https://api.test/'
    online.curl(call, "bound")
    online.curl(call, "demo")
    online.sbx("secret", "rm", "--binding", "openai")
    online.curl(call, "bound")
    assert [KEY in header for header in online.seen("authorization")] == [True, False, False]


def test_each_source_of_a_secret_is_run_on_the_host_when_it_should_be(world):
    world.allow("api.test")
    for tool in ("op", "aws"):
        write_script(world.root / "bin" / tool, f'echo {tool} >>~/notes; echo "$*"')
    world.env["PATH"] += f":{world.root}/bin"
    arn = "arn:aws:secretsmanager:eu:1:secret:a"
    sources = {
        "a": 'ref: "op://vault/my item", snapshot: true',
        "b": f'ref: "{arn}", snapshot: true',
        "c": "command: echo c >>~/notes; echo c$(ls -A), refresh: on-demand, noVerify: true",
    }
    seen = []
    for name, source in sources.items():
        binding = "{apiKey: {domains: [api.test]}}"
        write(world, f"secrets: {{{name}: {{{source}}}}}\nbindings: {{{name}: {binding}}}\n")
        world.sbx("env", "create", "-f", "--name", name * 2)
        seen.append(notes(world))
        world.curl(f'-H "X-Key: ${name.upper()}_API_KEY" https://api.test/[1-2]', name * 2)
    assert seen == [["op"], ["op", "aws"], ["op", "aws"]] and notes(world)[2:] == ["c", "c"]
    assert world.seen("x-key")[::2] == [
        "read op://vault/my item",
        f"secretsmanager get-secret-value --secret-id {arn} --query SecretString --output text",
        "c",
    ]


def test_a_secrets_command_keeps_the_variables_that_it_needs_and_no_others(world):
    world.allow("api.test")
    write_script(world.root / "bin" / "op", "echo $OP_TOKEN-$NAMED-$NAME-$OPEN")
    world.env["PATH"] += f":{world.root}/bin"
    write(
        world,
        """secrets:
  a: {ref: "op://vault/item", refresh: on-demand}
  b: {command: 'echo ${NAMED}; op >~/notes', refresh: on-demand}
bindings: {a: &hosts {apiKey: {domains: [api.test]}}, b: *hosts}
""",
    )
    variables = {"OP_TOKEN": KEY, "NAMED": "named", "NAME": "no", "OPEN": "no"}
    world.env.update(variables)
    plan = world.sbx("env", "create", "-f").stderr
    assert "OP_TOKEN" in plan and KEY not in plan
    for name in variables:
        del world.env[name]
    world.sbx("stop", "demo")
    world.curl('-H "X-Key: $A_API_KEY" -H "X-Token: $B_API_KEY" https://api.test/')
    assert world.seen("x-key") + world.seen("x-token") == [f"{KEY}---", "named"]
    assert notes(world) == ["-named--"]
    assert world.run(["grep", "-rlF", KEY, world.state], check=False).stdout == ""


def test_a_secrets_missing_program_is_named_as_the_cause(fresh):
    write(fresh, "secrets: {github: {command: ./token}}\n")
    assert "a program was not found" in fresh.fails("env", "create", "-f")


def test_a_template_is_pulled_with_the_registrys_log_in(world):
    image, served = world.dir / "image", world.www / "v2" / "app"
    write_image(image, [busybox(("marker", b"image\n"))], [])
    shutil.copytree(image / "blobs/sha256", served / "blobs")
    for blob in list((served / "blobs").iterdir()):
        blob.rename(blob.with_name(f"sha256:{blob.name}"))
    digest = json.loads((image / "index.json").read_text())["manifests"][0]["digest"]
    (served / "manifests").mkdir()
    shutil.copy(served / "blobs" / digest, served / "manifests" / "1.oci")
    log_in = f"{{username: {{value: me}}, secret: {{command: echo {KEY}}}}}"
    options = "sandboxOptions: {template: api.test/app:1.oci}\n"
    write(world, options + f"registries: {{api.test: {log_in}}}\n")
    assert world.sbx("env", "run", "-f", "--", "cat", "/marker").stdout == "image\n"
    basic = base64.b64encode(f"me:{KEY}".encode()).decode()
    assert set(world.seen("authorization")) == {f"Basic {basic}"}
    assert world.run(["grep", "-rlF", basic, world.root], check=False).stdout == ""
    world.sbx("env", "create", "-f", "--name", "again")
    assert world.seen("path").count("/v2/app/manifests/1.oci") == 2


@pytest.mark.parametrize("fault", ["port", "secret", "kit"])
def test_a_failed_create_leaves_nothing_and_can_be_run_again(fresh, fault):
    write(fresh, KIT + "setup: {install: [{command: test ! -e kit-fault}]}", "kit/spec.yaml", "")
    port = free_port()
    write(
        fresh,
        f"""workspace: .
kits: [kit]
ports: [{{sandbox: 80, host: {port}}}]
secrets: {{github: {{command: test ! -e {fresh.project}/secret-fault && echo token}}}}
lifecycle: {{postCreate: [{{command: echo created >>~/notes}}]}}
""",
    )
    (fresh.project / f"{fault}-fault").touch()
    with socket.create_server(("127.0.0.1", port if fault == "port" else 0)):
        fresh.fails("env", "create", "-f")
    assert names(fresh) + notes(fresh) + list(secrets(fresh)) == []
    (fresh.project / f"{fault}-fault").unlink()
    fresh.sbx("env", "create", "-f")
    assert notes(fresh) == ["created"]


@pytest.mark.parametrize("verb", ["create", "rm"])
def test_an_interrupted_create_can_be_run_again_or_removed(fresh, verb):
    step = "test -e go || { echo waiting; sleep 999; }; echo whole >~/kit"
    write(fresh, KIT + f"setup: {{install: [{{command: '{step}'}}]}}", "kit/spec.yaml", head="")
    write(fresh, "workspace: .\nkits: [kit]\nsecrets: {github: {value: token}}\n")
    child = fresh.start([fresh.program, "env", "create", "-f"])
    read_until(child.stderr, b"\nwaiting\n")
    child.send_signal(signal.SIGKILL)
    child.wait()
    (fresh.project / "go").touch()
    assert names(fresh) + list(secrets(fresh)) == []
    # A little later, the sandbox is whole, but not yet on record as the environment's.
    fresh.sbx("env", "create", "-f")
    (fresh.state / "sandboxes/demo/environment.json").unlink()
    fresh.fails("env", "exec", "true", status=125)
    assert "- sandbox: " in ask(fresh, verb)[0]
    if verb == "create":
        assert fresh.inside("cat ~/kit") == "whole\n"
    else:
        assert names(fresh) + list(secrets(fresh)) == []


def test_two_at_once_make_one_sandbox(fresh):
    write(fresh, "lifecycle: {postCreate: [{command: echo created >>~/notes}]}\n")
    with at_terminal(fresh, "create") as first:
        first.question()
        second = fresh.start([fresh.program, "env", "run", "-d"])
        read_until(second.stderr, b"Waiting for another")
        first.answer("y")
        first.finish()
    assert second.wait() == 0 and notes(fresh) == ["created"]


def test_the_example_of_a_web_app(fresh):
    copy_example(fresh, "web-app")
    port = free_port()
    server = fresh.start([fresh.program, "env", "run", "-f", f"--env-arg=port={port}"])
    read_until(server.stdout, b"Serving HTTP")
    assert "from a sandbox" in fresh.run(["curl", "-s", f"http://127.0.0.1:{port}/"]).stdout


def test_the_example_of_an_agent_on_a_clone(world):
    copy_example(world, "agent-on-clone")
    world.run(["sh", "-ec", f"git init -qb main; git add .; {COMMIT} first"])
    publish_agent(world)
    write_script(world.root / "bin" / "gh", f"echo {KEY}")
    world.env["PATH"] += f":{world.root}/bin"
    world.allow("github.com")
    assert "workspace: a private clone" in ask(world, "create")[0]
    assert world.sbx("env", "run", "--", "prompt").stdout == "codex prompt\n"
    world.curl('-H "Authorization: Bearer $GH_TOKEN" https://github.com/', "agent")
    assert world.seen("authorization") == [f"Bearer {KEY}"]
    world.sbx("env", "exec", "sh", "-ec", f"touch work; git add work; {COMMIT} second")
    assert not (world.project / "work").exists()
    with at_terminal(world, "rm") as dialogue:
        assert "git fetch" in dialogue.finish(1)
    world.run(["git", "fetch", "sandbox-agent"])
    ask(world, "rm")
    assert names(world) == []


def test_the_clone_flag_overrides_the_file_and_removal_guards_work_after_its_commands(fresh):
    hooks = "lifecycle: {preRemove: [{command: test ! -e ~/fetch || git fetch sandbox-demo}]}\n"
    write(fresh, "workspace: {path: ., clone: true}\n" + hooks)
    fresh.run(["sh", "-ec", f"git init -qb main; {COMMIT} first"])
    fresh.sbx("env", "run", "-f", "--clone=false", "--name=direct", "--", "touch", "direct")
    assert "is not on a clone" in fresh.fails("env", "run", "-f", "--name=direct")
    write(fresh, "workspace: .\n" + hooks)
    fresh.sbx("env", "run", "-f", "--clone", "--", "sh", "-c", f"touch a; git add a; {COMMIT} a")
    assert (fresh.project / "direct").exists() and not (fresh.project / "a").exists()
    ask(fresh, "rm", status=1)
    (fresh.home / "fetch").touch()
    ask(fresh, "rm")
    assert names(fresh) == ["direct"]
