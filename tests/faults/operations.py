"""Each command that changes state, and what it starts from. All of them are shell scripts."""

from typing import NamedTuple

from harness import IS_ROOT
from repository import PRIVATE


class Operation(NamedTuple):
    command: str
    before: str = ""


def demo(flags="", work=":"):
    keep = f"sbx exec demo sh -ec 'echo kept >~/kept; echo root >/srv/kept; {work}'"
    return f"sbx create --name demo {flags} shell .; {keep}"


# Only root can count on having cgroups.
FULL = "-p 8080:3000 --deny-network denied.test" + (" --pids 99 --memory 1g" if IS_ROOT else "")
EDIT = "echo new >a; rm -r b src/deep; mkdir made; echo added >made/file"
COMMIT = f"{EDIT}; git add -A; git commit -qm work"
STOP = "sbx stop demo"
SAVE = f"{demo()}; sbx template save demo tools; sbx rm --force demo"
LOAD = "sbx template load ../tree tools"
SECRET = "sbx secret set github <../extra/data"
KIT = """mkdir ../kit; cat >../kit/spec.yaml <<END
{schemaVersion: "2", kind: mixin, name: kit, setup: {install: [{command: "echo kit >/srv/kept"}],
 startup: [{command: [touch, /tmp/started]}]}}
END
"""
ENV = """cat >sbxenv.yaml <<END
{schemaVersion: "1", agent: shell, name: demo, workspace: ., env: {COLOUR: green},
 secrets: {github: {value: made-up}}, lifecycle: {postCreate: [{command: touch ../created}]}}
END
"""

OPERATIONS = {
    "create": Operation(f"create --name demo {FULL} shell ."),
    **{
        f"create-{way}": Operation(f"create --name demo --strategy {way} shell .")
        for way in PRIVATE
    },
    "create-kit": Operation("create --force --name demo --kit ../kit shell .", KIT),
    "create-template": Operation("create --name demo --template tools shell .", SAVE),
    "run-rm": Operation("run --rm --name demo --strategy copy shell . -- true"),
    "start": Operation("exec demo true", f"{demo(FULL)}; {STOP}"),
    "start-daemon": Operation("exec demo true", f"{demo(FULL)}; {STOP}; sbx daemon stop"),
    "stop": Operation("stop demo", demo(FULL)),
    "rm": Operation("rm --force demo", demo(FULL)),
    "rm-clone": Operation("rm --force demo", demo("--clone", COMMIT)),
    "rm-cow": Operation("rm --force demo", demo("--strategy cow", COMMIT)),
    "prune": Operation("prune --force", f"{demo('--strategy copy', EDIT)}; {STOP}"),
    "reset-root": Operation("reset-root --force demo", demo()),
    "reset": Operation("reset --force", f"{demo('--strategy copy')}; {LOAD}; {SECRET}"),
    "mount": Operation("mount demo ../extra:/extra", demo()),
    "umount": Operation("umount demo /extra", f"{demo()}; sbx mount demo ../extra:/extra"),
    "publish": Operation("port publish demo 8080:3000", demo()),
    "unpublish": Operation("port unpublish demo 8080:3000", demo(FULL)),
    "policy-init": Operation("policy init deny-all"),
    "policy-allow": Operation("policy allow network --sandbox demo new.test", demo(FULL)),
    "policy-rm": Operation(
        "policy rm network --resource old.test", "sbx policy deny network old.test,older.test"
    ),
    "secret-set": Operation("secret set openai <../extra/data"),
    "secret-rm": Operation("secret rm github", SECRET),
    "settings": Operation("settings set ssh.acceptEnv TZ", "sbx settings set ssh.acceptEnv LANG"),
    "template-save": Operation("template save demo tools", f"{demo()}; {LOAD}"),
    "template-load": Operation("template load ../tree tools"),
    "template-rm": Operation("template rm tools", LOAD),
    "setup-ssh": Operation("setup ssh --config ../ssh_config", "sbx setup ssh remove"),
    "setup-ssh-remove": Operation("setup ssh remove"),
    "apply-clone": Operation("apply demo", demo("--clone", COMMIT)),
    "apply-cow": Operation("apply demo", demo("--strategy cow", EDIT)),
    "apply-copy": Operation("apply demo", demo("--strategy copy", EDIT)),
    "cp-in": Operation("cp ../extra/data demo:/home/agent/kept", demo()),
    "cp-out": Operation("cp demo:/home/agent/kept a", demo()),
    "env-create": Operation("env create --force", ENV),
    "env-run": Operation("env run --force -- true", ENV),
    "env-rm": Operation("env rm --force", ENV + "sbx env create --force"),
    "logout": Operation("logout --force"),
    "login": Operation("login", "sbx logout --force"),
    "daemon-restart": Operation("daemon restart", demo(FULL)),
    "daemon-stop": Operation("daemon stop", demo(FULL)),
}
