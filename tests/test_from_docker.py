"""What Docker's sbx has and ours lacks is refused by name, with what to do instead."""

import re
from pathlib import Path

import pytest

from test_commands import all_commands

PAGE = Path(__file__).parent.parent / "docs" / "from-docker.md"
RECIPE = """--name --clone -t --template --pull --cpus -m --memory -e --env --env-file -p --publish
    --deny-network --allow-network --kit --kit-arg --kit-args-file --mount --skills --static-mcp
    --profile --no-progress"""
EXEC = "-i -t -u -w -e --env-file -d --privileged --detach-keys"
ENV = "--name --env-arg --env-args-file"
PLAN = f"{ENV} --clone --kit-arg --kit-args-file --skip-host-commands"
RULE = "--sandbox --protocol --method --path --query"
SOURCE = "--sandbox --ref --command --refresh --no-verify --show-error"
# As of Docker's 0.54, with the spellings that its 0.48 replaced.
DOCKERS_FLAGS = {
    "create": f"{RECIPE} -q",
    "run": f"{RECIPE} -d --detach --detached --rm -w --workdir",
    "exec": EXEC,
    "ls": "-q --json --format -D --debug --cloud --no-input",
    "stop": "--json",
    "rm": "--all -f --force --json",
    "prune": "--dry-run -f --filter",
    "cp": "-L",
    "ports": "-p --publish --unpublish",
    "daemon start": "-d --policy",
    "daemon logs": "--follow -n",
    "login": "--username --password-stdin",
    "logout": "--force -y --yes",
    "settings ls": "--no-trunc",
    "template save": "-o",
    "diagnose": "--format -o --upload",
    "reset": "-f --preserve-secrets",
    "setup ssh": "--alias --auto-create",
    "env plan": PLAN,
    "env create": f"{PLAN} -f -y --auto-approve",
    "env run": f"{PLAN} -f -y --auto-approve -d --detached",
    "env exec": f"{ENV} {EXEC}",
    "env rm": f"{ENV} -f -y --auto-approve --prune-bindings --skip-host-commands",
    "policy allow": RULE,
    "policy deny": RULE,
    "policy rm": "--resource --id --sandbox -f",
    "policy ls": "--wide --type --source --decision --protocol --created-via --include-inactive -q",
    "policy check": "--sandbox --method",
    "policy log": "--limit --type",
    "secret set": f"""{SOURCE} -t --token --oauth -f --registry --username --password-stdin
        --all-sandboxes""",
    "secret set-custom": f"{SOURCE} --host --env --value --value-stdin --placeholder",
    "secret ls": "--env --env-name",
    "secret rm": "--env --env-name",
}


@pytest.mark.parametrize("command", DOCKERS_FLAGS)
def test_each_flag_is_taken_or_refused_by_name(fresh, command):
    for flag in DOCKERS_FLAGS[command].split():
        said = fresh.sbx(*command.split(), "--help", flag, check=False).stderr
        assert re.fullmatch(r"|error: --\S+ is not supported\n.+\n|.* needs a value\n.+\n", said)


def test_the_commands_that_the_page_calls_absent_are_refused_by_name(fresh):
    row = re.search(r"^\| Commands \|(.*)", PAGE.read_text(), re.M)[1]
    absent = [name.split() for name in re.findall(r"`(.*?)`", row)]
    assert ["policy", "approval"] in absent
    for words in absent:
        assert words not in all_commands(fresh)
        assert f"error: sbx {' '.join(words)} is not supported\n" in fresh.fails(*words)
