"""What is measured of `sbx env`, against its stated bounds and against `sbx exec`."""

from pathlib import Path

from ground import Site
from sandbox_rows import median_ms
from table import Row

SBX, EXEC, BOUND, LINEAR = "sbx", "`sbx exec`", "the bound", "ten usual files"
PLAN_BOUND_MS = 10
HEAD = 'schemaVersion: "1"\nagent: shell\nworkspace: .\nargs: {level: {default: debug}}\n'
# How many of each a usual file has.
SECTIONS = {
    "env:": (12, "  NAME_#: ${{ env.args.level }}"),
    "ports:": (2, "  - sandbox: 30#"),
    "additionalWorkspaces:": (1, "  - {path: ., readOnly: true, target: /opt/lib#}"),
    "secrets:": (2, "  service#: {command: echo token#}"),
    "bindings:": (2, "  service#: {apiKey: {domains: [api#.test]}}"),
    "mcp:\n  servers:": (2, "    - {name: server#, command: cat, args: [-u]}"),
    "lifecycle:\n  postCreate:": (2, "    - {command: true --step=#, timeout: 2m}"),
}


def project(site: Site, scale: int) -> Path:
    return site.root / f"env-{scale}"


def prepare(site: Site) -> None:
    for scale in (1, 10):
        lines = [HEAD]
        for heading, (count, line) in SECTIONS.items():
            lines += [heading, *(line.replace("#", str(i)) for i in range(count * scale))]
        project(site, scale).mkdir()
        (project(site, scale) / "sbxenv.yaml").write_text("\n".join(lines))
    site.output(["sbx", "env", "create", "--force", "--name=env", project(site, 1)])


def plan_ms(site: Site, scale: int) -> float:
    """With no sandbox of its name, all of the plan is worked out and printed."""
    return median_ms(site, ["sbx", "env", "plan", project(site, scale)])


def plan(site: Site, subject: str) -> float:
    return PLAN_BOUND_MS if subject == BOUND else plan_ms(site, 1)


def plan_large(site: Site, subject: str) -> float:
    return 10 * plan_ms(site, 1) if subject == LINEAR else plan_ms(site, 10)


def run(site: Site, subject: str) -> float:
    if subject == EXEC:
        return median_ms(site, ["sbx", "exec", "env", "true"])
    return median_ms(site, ["sbx", "env", "run", "--name=env", project(site, 1), "--", "true"])


ROWS = [
    Row("`env plan`, a usual file", "ms", [SBX, BOUND], plan, targets={(SBX, BOUND): 1}),
    Row("`env plan`, ten times that", "ms", [SBX, LINEAR], plan_large, targets={(SBX, LINEAR): 1}),
    Row("`env run -- true`, unchanged", "ms", [SBX, EXEC], run, targets={(SBX, EXEC): 0.5}),
]
