"""Nothing of an environment happens on the host before it has been shown and approved."""

import os
import signal
from hashlib import sha256

import pytest
from env_files import ask, at_terminal, marked, names, notes, write, write_script
from harness import is_alive, read_until, wait_until

HOOKS = """lifecycle:
  initialize: [{command: echo initialize >>~/notes}]
  postCreate: [{command: echo postCreate >>~/notes}]
  preRemove: [{command: echo preRemove >>~/notes}]
"""
KIT = 'schemaVersion: "2"\nkind: mixin\nname: extra\npermissions: {network: {allow: [kit.test]}}\n'
EFFECTS = (
    HOOKS
    + """workspace: .
additionalWorkspaces: [{path: ../lib, readOnly: true}]
ports: [{sandbox: 80, host: 8080, hostIP: 0.0.0.0}]
secrets:
  github: {command: echo secret >>~/notes; echo token}
  plain: {value: made-up-literal}
bindings: {plain: {apiKey: {domains: [api.test]}}, openai: {apiKey: {domains: [other.test]}}}
registries: {registry.test: {secret: {command: echo registry >>~/notes; echo word}}}
mcp:
  servers:
    - {name: web, url: "https://mcp.test/mcp"}
    - {name: local, command: /bin/sh, args: [-c, echo server >>~/notes]}
"""
)


def snapshot(sbx):
    return {path: path.lstat().st_mtime_ns for path in sbx.root.rglob("*")}


def plan(sbx, *args):
    return sbx.sbx("env", "plan", *args).stdout


def test_plan_shows_every_effect_and_changes_nothing(fresh):
    fresh.sbx("secret", "set", "openai", input="stored")
    (fresh.root / "lib").mkdir()
    write(fresh, KIT, "kit/spec.yaml", head="")
    write(fresh, EFFECTS + "kits: [./kit]\nsandboxOptions: {template: ../lib}\n")
    before = snapshot(fresh)
    shown = plan(fresh)
    assert snapshot(fresh) == before and "made-up-literal" not in shown
    for line in [
        "> lifecycle.initialize[0]: echo initialize >>~/notes",
        "> lifecycle.postCreate[0]: echo postCreate >>~/notes",
        "+ lifecycle.preRemove[0]: echo preRemove >>~/notes",
        "> secrets.github: echo secret >>~/notes; echo token",
        "> registries.registry.test.secret: echo registry >>~/notes; echo word",
        f"+ workspace: read-write: {fresh.project}",
        f"+ additionalWorkspaces[0]: read-only, outside the project: {fresh.root}/lib",
        f"+ sandboxOptions.template: a copy of this machine's {fresh.root}/lib",
        "+ ports.80: published on 0.0.0.0, port 8080, open to other machines",
        "+ kits.extra.permissions.network.allow[0]: kit.test",
        "+ mcp.web: allows the network to reach mcp.test:443, for https://mcp.test/mcp",
        f"+ mcp.local.program: {os.path.realpath('/bin/sh')}",
        "+ secrets.plain: a hidden value, sha256:" + sha256(b"made-up-literal").hexdigest()[:16],
        "+ secrets.plain.hosts: the file's secret goes to api.test",
        "+ secrets.openai.hosts: your stored secret goes to api.openai.com, other.test",
    ]:
        assert line in marked(shown)
    assert "/sh -c 'echo server >>~/notes'" in shown


def test_without_a_yes_nothing_happens(fresh):
    (fresh.root / "lib").mkdir()
    write(fresh, EFFECTS + "kits: [git+file:///nowhere]\n")
    write_script(fresh.root / "bin" / "git", "echo git >>~/notes")
    fresh.env["PATH"] = f"{fresh.root}/bin:{fresh.env['PATH']}"
    plan(fresh)
    for verb in ("create", "run"):
        assert f"sbx env {verb} --force" in fresh.fails("env", verb, input="y\n")
        ask(fresh, verb, "--no-input", answers="", status=1)
    for answer in ("n", "", "yy", "\x04"):
        ask(fresh, "run", answers=[answer], status=1)
    ask(fresh, "exec", "true", answers="n", status=125)
    assert "sbx env create" in fresh.fails("env", "exec", "true", status=125)
    assert "no sandbox" in fresh.sbx("env", "rm", "--force").stderr
    assert notes(fresh) + names(fresh) == []
    assert fresh.json("secret", "ls")["secrets"] == []


def test_the_command_that_is_printed_approves_the_same_thing(fresh):
    write(fresh, 'args: {a: {required: true}}\nenv: {A: "${{ env.args.a }}"}\n', "it's here.yaml")
    words = ["--no-input", "it's here.yaml", "--env-arg", "a=$x y", "--", "printenv", "A"]
    command = fresh.fails("env", "run", *words).partition("to approve it, run: ")[2]
    assert fresh.run(["sh", "-c", command]).stdout == "$x y\n"


@pytest.mark.parametrize(
    "command, shown",
    [
        (r"evil\r\e[2K+ env.A: 1", [r"evil\x0d\x1b[2K+ env.A: 1"]),
        (r"evil \u202e\x9b\b", [r"evil \xe2\x80\xae\xc2\x9b\x08"]),
        (r"echo hi\u00a0\u200b# ; evil", [r"echo hi\xc2\xa0\xe2\x80\x8b# ; evil"]),
        ("evil;" + " " * 500 + "+ env.A: 1", ["evil; [500 spaces] + env.A: 1"]),
        (r"evil\n+ env.A: 1", ["", "evil", "+ env.A: 1"]),
        (r"echo \\\n\nevil", ["", "echo \\", "", "evil"]),
        ("evil" + r"\n " * 500 + "ok", ["", "evil", "[499 blank lines]", " ok"]),
    ],
    ids=range(7),
)
def test_no_text_can_disguise_a_line(fresh, command, shown):
    write(fresh, f'lifecycle: {{initialize: [{{command: "{command}"}}]}}\n')
    lines = [line for line in plan(fresh).split("\n") if line.startswith(">")]
    assert lines[0] == f"> lifecycle.initialize[0]: {shown[0]}".strip()
    assert lines[1:] == [f">     | {line}" for line in shown[1:]]


def test_no_other_place_in_a_file_reaches_the_terminal_raw(fresh):
    bad = r"a\e[8m\nb"
    write(fresh, KIT + f'environment: {{variables: {{"{bad}": "{bad}"}}}}', "kit/spec.yaml", "")
    write(
        fresh,
        f"""env: {{A: "{bad}"}}
cmd: ["{bad}"]
kits: [kit]
mounts: {{"/{bad}": "{bad}"}}
mcp: {{servers: [{{name: a, command: "{bad}", args: ["./{bad}"]}}]}}
lifecycle: {{initialize: [{{command: "true", name: "{bad}", workdir: "{bad}"}}]}}
""",
    )
    said = plan(fresh) + fresh.sbx("env", "show").stdout + fresh.fails("env", "create", "-f")
    assert "\x1b" not in said and "\nb" not in said


def test_what_was_shown_is_what_runs_though_the_files_change(fresh):
    write(fresh, KIT, "kit/spec.yaml", head="")
    text = HOOKS + "env: {A: shown}\nkits: [kit]\n"
    write(fresh, text)
    with at_terminal(fresh, "create") as dialogue:
        dialogue.question()
        write(fresh, text.replace("echo ", "echo changed ").replace("shown", "changed"))
        write(fresh, KIT.replace("kit.test", "changed.test"), "kit/spec.yaml", head="")
        dialogue.answer("y")
        # The kit is read again after `initialize`, which may have written it.
        assert marked(dialogue.question()) == [
            "~ kits.extra.permissions.network.allow[0]: kit.test -> changed.test"
        ]
        dialogue.answer("y")
        dialogue.finish()
    assert notes(fresh) == ["initialize", "postCreate"]
    assert fresh.inside("echo $A") == "shown\n"


def test_a_mount_that_is_swapped_for_a_link_meanwhile_is_not_followed(fresh):
    (fresh.project / "sub").mkdir()
    (fresh.root / "private").mkdir()
    write(fresh, "workspace: sub\n")
    with at_terminal(fresh, "create") as dialogue:
        dialogue.question()
        (fresh.project / "sub").rmdir()
        (fresh.project / "sub").symlink_to(fresh.root / "private")
        dialogue.answer("y")
        dialogue.finish(1)
    assert names(fresh) == []


def test_a_mount_that_initialize_redirects_needs_a_second_approval(fresh):
    (fresh.root / "private").mkdir()
    write(fresh, "workspace: sub\nlifecycle: {initialize: [{command: ln -s ../private sub}]}\n")
    second = ask(fresh, "create", answers="yn", status=1)[1]
    assert f"-> read-write, outside the project: {fresh.root}/private" in second
    assert names(fresh) == []


def test_what_is_shown_as_an_image_is_never_a_folder(world):
    (world.root / "private").mkdir()
    (world.project / "docker:").mkdir()
    for link in ("image", "docker:/image"):
        (world.project / link).symlink_to(world.root / "private")
    write(world, "sandboxOptions: {template: image, pullPolicy: never}\n")
    said = world.fails("env", "create", "--force")
    assert "template: the image image" in said and "private" not in said and names(world) == []


def test_a_kit_from_git_is_fetched_after_one_approval_and_used_after_another(fresh):
    write(fresh, KIT, "kit/spec.yaml", head="")
    commit = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm kit"
    fresh.run(["sh", "-ec", commit], cwd=fresh.project / "kit")
    write(fresh, f"kits: [git+file://{fresh.project}/kit]\n")
    first, second = ask(fresh, "create", answers="yn", status=1)
    assert "kit.test" not in first and "kit.test" in second and names(fresh) == []


def test_a_change_asks_again_with_only_the_difference(fresh):
    write(fresh, "env: {A: 1, B: 1, C: 1}\nports: [{sandbox: 80}]\n")
    assert "+ env.A: 1" in ask(fresh, "create")[0]
    assert fresh.sbx("env", "run", "--no-input", "--", "printenv", "B").stdout == "1\n"
    assert "No changes" in plan(fresh)
    write(fresh, "env: {A: 1, B: 2, D: 1}\nports: [{sandbox: 81}]\n")
    values = "echo $A-$B-$C-$D"
    assert marked(ask(fresh, "run", answers="n", status=1)[0]) == [
        "- env.C: 1",
        "! ports.80 (stays until the sandbox is removed): published on 127.0.0.1, port chosen "
        "freely",
        "~ env.B: 1 -> 2",
        "+ env.D: 1",
        "+ ports.81 (waits for a new sandbox): published on 127.0.0.1, port chosen freely",
    ]
    assert fresh.sbx("env", "exec", "sh", "-c", values).stdout == "1-1-1-\n"
    ask(fresh, "run", "-d")
    again = fresh.sbx("env", "run", "--", "sh", "-c", values)
    assert again.stdout == "1-2--1\n" and "wait for a new sandbox" in again.stderr
    assert [port["sandbox_port"] for port in fresh.json("port", "ls", "demo")] == [80]


def test_host_commands_ask_every_time_unless_they_are_remembered(fresh):
    write(fresh, HOOKS)
    fresh.sbx("env", "create", "--force")
    fresh.sbx("settings", "set", "env.rememberHostCommands", "true")
    assert "--force" in fresh.fails("env", "run", "-d")
    assert marked(ask(fresh, "run", "-d")[0]) == [
        "> lifecycle.initialize[0]: echo initialize >>~/notes"
    ]
    fresh.sbx("env", "run", "-d")
    fresh.sbx("env", "exec", "true")
    assert notes(fresh) == ["initialize", "postCreate", "initialize", "initialize"]
    for change in ("command: echo other", "workdir: /, command: echo"):
        write(fresh, HOOKS.replace("command: echo", change, 1))
        assert "--force" in fresh.fails("env", "run", "-d")
    fresh.sbx("env", "run", "-d", "--force")
    assert "--force" in fresh.fails("env", "run", "-d")
    ask(fresh, "run", "-d")
    fresh.sbx("settings", "unset", "env.rememberHostCommands")
    assert "--force" in fresh.fails("env", "run", "-d")
    assert "> lifecycle.preRemove[0]" in ask(fresh, "rm", answers="n", status=1)[0]
    assert "preRemove" not in notes(fresh)
    ask(fresh, "rm")
    assert notes(fresh)[-1] == "preRemove" and names(fresh) == []


def test_an_approval_is_for_one_project_and_one_sandbox(fresh):
    write(fresh, "")
    write(fresh, "", "other/sbxenv.yaml")
    ask(fresh, "create")
    assert "--force" in fresh.fails("env", "create", "--name", "second")
    for words in (["run", "-f", "other"], ["rm", "-f", "other"]):
        assert f"that of the project in {fresh.project}" in fresh.fails("env", *words)
    fresh.sbx("rm", "-f", "demo")
    assert "--force" in fresh.fails("env", "create")
    fresh.create()
    assert "was not made from an environment" in fresh.fails("env", "rm", "-f")


def test_run_offers_to_adopt_a_sandbox_that_matches(fresh):
    fresh.sbx("create", "--name", "demo", "shell", ".")
    fresh.inside("touch ~/kept")
    (fresh.project / "sub").mkdir()
    for other in ("", "workspace: sub\n", "workspace: {path: ., clone: true}\n"):
        write(fresh, other)
        ask(fresh, "run", "-d", answers="", status=1)
    write(fresh, "workspace: .\nenv: {A: a}\nports: [{sandbox: 80}]\n" + HOOKS)
    for words in (["create"], ["run", "-df"], ["rm"]):
        ask(fresh, *words, answers="", status=1)
    ask(fresh, "run", "-d", answers="n", status=1)
    assert "was not made from an environment" in fresh.fails("env", "plan")
    asked = ask(fresh, "run", "-d")[0]
    assert "+ sandbox: adopts" in asked and "+ ports.80 (waits for a new sandbox)" in asked
    assert "+ workspace: " in asked and notes(fresh) == ["initialize"]
    script = "ls ~/kept && test ! -w sbxenv.yaml && echo $A"
    assert fresh.sbx("env", "exec", "sh", "-c", script).stdout == "/home/agent/kept\na\n"
    ask(fresh, "rm")
    assert names(fresh) == []


def test_skipping_runs_no_lifecycle_command_and_approves_none(fresh):
    fresh.sbx("settings", "set", "env.rememberHostCommands", "true")
    write(fresh, HOOKS + "secrets: {github: {command: echo secret >>~/notes; echo token}}\n")
    asked = ask(fresh, "create", "--skip-host-commands")[0]
    assert "lifecycle." not in asked and "> secrets.github" in asked
    fresh.sbx("env", "run", "-d", "--skip-host-commands")
    assert "> lifecycle.initialize[0]" in fresh.fails("env", "run", "-d")
    fresh.sbx("env", "rm", "--force", "--skip-host-commands")
    assert notes(fresh) == ["secret"]


def test_lifecycle_commands_run_on_the_host_in_order_with_their_variables(fresh):
    (fresh.project / "sub").mkdir()
    shell = write_script(fresh.root / "shell", 'echo shell >>~/notes; exec sh "$@"')
    variables = "LIFECYCLE_PHASE ENV_FILE ENV_FILES ENV_DIR SANDBOX_NAME AGENT WORKSPACE".split()
    path = write(
        fresh,
        f"""workspace: sub
env: {{INNER: 1}}
lifecycle:
  initialize:
    - command: echo {" ".join(f"$SBX_{name}" for name in variables)} $OUTER$INNER $PWD >>~/notes
    - {{command: "cat; echo noise; pwd >>~/notes", workdir: sub}}
  postCreate:
    - command: sbx env exec printenv INNER >>~/notes
""",
    )
    result = fresh.sbx(
        "env", "run", "-f", "--", "cat", input="piped", env={"SHELL": str(shell), "OUTER": "outer"}
    )
    assert result.stdout == "piped" and "\nnoise\n" in result.stderr
    top, sub = str(fresh.project), f"{fresh.project}/sub"
    first = ["initialize", str(path), str(path), top, "demo", "shell", sub, "outer", top]
    assert notes(fresh) == ["shell", *first, "shell", sub, "shell", "1"]


def test_a_failing_command_ends_its_phase(fresh):
    steps = "[{command: test -e ~/%s, name: check}, {command: echo %s >>~/notes}]"
    phases = ["initialize", "postCreate", "preRemove"]
    write(fresh, "lifecycle:\n" + "".join(f"  {name}: {steps % (name, name)}\n" for name in phases))
    assert "the initialize command 'check': it failed" in fresh.fails("env", "create", "-f")
    assert names(fresh) + notes(fresh) == []
    (fresh.home / "initialize").touch()
    assert "sbx env run tries again" in fresh.fails("env", "create", "-f")
    (fresh.home / "postCreate").touch()
    assert "> lifecycle.postCreate[1]" in fresh.fails("env", "run", "-d")
    for _ in range(2):
        fresh.sbx("env", "run", "-df")
    assert "warning: the preRemove command" in fresh.sbx("env", "rm", "-f").stderr
    assert notes(fresh) == ["initialize", "initialize", "postCreate", "initialize"]
    assert names(fresh) == []


@pytest.mark.parametrize("timeout", ["1s", "1h"])
def test_a_timeout_or_an_interruption_ends_all_that_a_command_started(fresh, timeout):
    command = "sleep 999 & echo started $!; wait"
    write(fresh, f"lifecycle: {{initialize: [{{command: '{command}', timeout: {timeout}}}]}}\n")
    child = fresh.start([fresh.program, "env", "create", "-f"])
    read_until(child.stderr, b"\nstarted ")
    sleeper = int(read_until(child.stderr, b"\n"))
    if timeout == "1h":
        child.send_signal(signal.SIGTERM)
    assert child.wait() == (130 if timeout == "1h" else 1)
    wait_until(lambda: not is_alive(sleeper), "the command's child to end")
    assert names(fresh) == []


def test_a_warning_comes_back_with_a_change_to_its_command(fresh):
    write_script(fresh.project / "tool", "")
    (fresh.home / "link").symlink_to("/bin/cat")
    text = """workspace: .
mcp: {servers: [{name: a, command: ~/link}]}
lifecycle: {preRemove: [{command: ./tool}]}
"""
    write(fresh, text)
    assert ask(fresh, "create")[0].count("warning: lifecycle") == 1
    (fresh.home / "link").unlink()
    (fresh.home / "link").symlink_to(fresh.project / "tool")
    assert plan(fresh).count("warning:") == 1 and "warning: mcp.a uses" in plan(fresh)


def test_removal_asks_again_for_what_its_commands_add(fresh):
    add = "echo key | sbx secret set openai --sandbox demo"
    write(fresh, f"lifecycle: {{preRemove: [{{command: {add}}}]}}\n")
    fresh.sbx("env", "create", "-f")
    second = ask(fresh, "rm", answers="yn", status=1)[1]
    assert marked(second) == ["- secrets.openai: this sandbox's own"] and names(fresh) == ["demo"]


@pytest.mark.parametrize(
    "text, warned",
    [
        ("secrets: {a: {command: 'sh ${{ env.fileDir }}/w/tool'}}", "secrets.a uses {w}/tool"),
        ("secrets: {a: {command: ~/link}}", "secrets.a uses {home}/link"),
        ("secrets: {a: {command: tool --token}}", "secrets.a uses {w}/tool"),
        ("mcp: {servers: [{name: a, command: w/tool}]}", "mcp.a uses {w}/tool"),
        ("mcp: {servers: [{name: a, command: cat, args: [--to={w}/x]}]}", "mcp.a uses {w}/x"),
        ("lifecycle: {preRemove: [{command: true; w/tool}]}", "[0] uses {w}/tool"),
        ("lifecycle: {postCreate: [{command: make, workdir: w}]}", "[0] runs in {w}"),
        ("lifecycle: {initialize: [{command: /bin/echo ./other}]}", None),
    ],
    ids=range(8),
)
def test_a_helper_in_a_writable_mount_is_called_out(fresh, text, warned):
    mount = fresh.project / "w"
    (fresh.home / "link").symlink_to(write_script(mount / "tool", "echo token"))
    fresh.env["PATH"] += f":{mount}"
    write(fresh, "workspace: w\n" + text.replace("{w}", str(mount)))
    if warned is None:
        assert "warning" not in plan(fresh)
    else:
        assert warned.format(w=mount, home=fresh.home) + ", which is in a writable" in plan(fresh)
