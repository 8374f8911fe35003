"""The engine that setup/with-engine has started for this run, if any."""

import json
import os
from pathlib import Path

NAME = os.environ.get("SBX_TEST_ENGINE")
RUNTIME = os.environ.get("SBX_TEST_RUNTIME")
IS_CLOUD = NAME == "kubernetes"


def variables():
    lines = Path(os.environ["SBX_TEST_ENGINE_ENV"]).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)


def attach(instance):
    """Lets the instance's commands reach the engine."""
    reach = variables()
    instance.env.update(reach, PATH=f"{Path(instance.program).parent}:{reach['PATH']}")
    return instance


def flags(image="busybox", runtime=RUNTIME):
    where = ["--cloud"] if IS_CLOUD else ["--engine", NAME]
    return [*where, "--template", f"localhost/{image}", *(["--runtime", runtime] * bool(runtime))]


def create(instance, name, *more, **choices):
    """A container gets the project folder. A pod can have no folder."""
    folder = [] if IS_CLOUD else [instance.project]
    words = ["create", "--name", name, *flags(**choices), *more, "shell", *folder]
    return attach(instance).sbx(*words)


def create_like_local(instance, name):
    """With the usual tools, and with a workspace that is outside the home even in a pod."""
    create(instance, name, image="tools")
    if IS_CLOUD:
        instance.inside("rmdir ~/workspace", name)
        instance.sbx("stop", name)
        record = instance.state / "sandboxes" / name / "sandbox.json"
        changed = {**json.loads(record.read_text()), "workdir": str(instance.project)}
        record.write_text(json.dumps(changed))
        instance.inside("true", name)


def carrier(instance):
    """The pid of the engine's command that carries a trunk. The near end holds a pidfd of it."""
    described = Path(f"/proc/{instance.init_pid()}/fdinfo/5").read_text()
    return int(described.split("\nPid:")[1].split()[0])
