"""Loading sbxenv.yaml: layers, arguments, mistakes and limits, and the schema for editors."""

import json
import re

import jsonschema
import pytest
import yaml
from env_files import EXAMPLES, HEAD, write
from harness import PREFIX, Instance

SCHEMA = json.loads((PREFIX / "share/sbx/sbxenv.schema.json").read_text())
EVERYTHING = """\
x-common: &common {timeout: 1m30s}
args:
  port: {default: "7000", pattern: "[0-9]+", description: A port}
  size: {default: 1g, enum: [1g, 2g], required: false}
workspace: {path: ., clone: false}
additionalWorkspaces: [{path: ../lib, readOnly: true, target: /lib2}]
mounts: {/data: ./data}
env: {GREETING: "grüß dich", VERSION: 1.10, EMPTY: }
entrypoint: [make]
cmd: [-j, 4]
kits: [./one, {source: ./two, args: {level: 3}}]
ports:
  - {sandbox: 80, host: 8080, protocol: tcp4, hostIP: 127.0.0.1}
  - sandbox: ${{ env.args.port }}
secrets:
  github: {command: gh auth token, refresh: on-demand, noVerify: true}
  openai: {ref: "op://vault/item/key", backend: cli, snapshot: true}
  plain: {value: made-up-literal}
registries:
  registry.test: {username: {value: me}, secret: {value: made-up-password}}
bindings: {plain: {apiKey: {domains: [api.test]}}}
mcp:
  servers: [{name: web, url: "https://api.test/mcp"}, {name: cat, command: cat, args: [-u]}]
lifecycle:
  initialize:
    - <<: *common
      name: First
      workdir: sub
      command: |
        echo one
        echo two
  postCreate: [{command: "true"}]
  preRemove:
sandboxOptions:
  template: registry.test/image:1
  memory: ${{ env.args.size }}
  cpus: 0
  pullPolicy: never
  skills: off
  writableEnvFiles: false
  gpu: false
  usb: []
"""
# What is wrong, where on line 4, and how the message goes on. The schema must refuse these too.
MISTAKES = [
    ("workspce: .", 1, "workspce is not a key; did you mean workspace?"),
    ("ports: [{sandbox: 1, hostIp: x}]", 22, "ports[0].hostIp is not a key; did you mean hostIP?"),
    ("ports: [{sandbox: 0}]", 19, "ports[0].sandbox must be a port from 1 to 65535"),
    ("ports: [{sandbox: 65536}]", 19, "ports[0].sandbox must be a port"),
    ("ports: [{host: 80}]", 9, "ports lacks the key sandbox"),
    ("ports: [{sandbox: 1, hostIP: lan}]", 30, "ports[0].hostIP must be an IP address"),
    ("ports: [{sandbox: 1, protocol: udp}]", 22, "the protocol udp is not supported"),
    ("ports: 80", 8, "ports must be a list"),
    ('workspace: " "', 12, "workspace must be filled in"),
    ("workspace: {path: ., clone: maybe}", 29, "workspace.clone must be true or false"),
    ("workspace: null", 12, "workspace needs a value"),
    ("workspace:", 11, "workspace must be filled in"),
    ("env: {A: [1]}", 10, "env.A must be a single value"),
    ("env: {A B: 1}", 7, "each key of env must be a variable's name"),
    ("mounts: {data: .}", 10, "each key of mounts must be an absolute path"),
    ("secrets: {a: {value: x, command: y}}", 14, "a secret has exactly one of"),
    ("secrets: {a: {command: x, refresh: soon}}", 36, "secrets.a.refresh must be on-demand"),
    ("secrets: {a: {ref: x}}", 20, "secrets.a.ref must be op://"),
    ('secrets: {a: {ref: "op://a", backend: sdk}}', 30, "the backend sdk is not supported"),
    ("bindings: {a: {oauth: {domains: [a.test]}}}", 16, "an oauth binding is not supported"),
    ("mcp: {servers: [{name: a}]}", 17, "an MCP server has either a url, or a command"),
    ("mcp: {servers: [{name: a, url: file:///a}]}", 32, "mcp.servers[0].url must be an http"),
    ("lifecycle: {initialize: [{name: a}]}", 26, "lifecycle.initialize lacks the key command"),
    ("lifecycle: {preRemove: [{command: a, timeout: 5}]}", 47, "lifecycle.preRemove[0].timeout"),
    ("args: {a: {default: x, enum: [x], pattern: x}}", 8, "args.a has an enum or a pattern"),
    ("sandboxOptions: {pullPolicy: often}", 30, "sandboxOptions.pullPolicy must be one of always"),
    ("sandboxOptions: {skills: readwrite}", 18, "sandboxOptions.skills: readwrite is not"),
] + [
    (f"sandboxOptions: {{{option}}}", 18, f"sandboxOptions.{option.split(':')[0]} is not supported")
    for option in "gpu: true,display: true,fuse: true,nested: true,usb: [a],profile: a,"
    "rootSize: 9g,dockerSize: 9g,clonedWorkspaceSize: 9g".split(",")
]
# These take more than a schema to see.
DEEPER_MISTAKES = [
    ("name: again", 1, "name is given twice"),
    ("env: {A: b: c}", 11, "did not find expected"),
    ("env: *nothing", 6, "no anchor &nothing"),
    ("cmd: [! grep x]", 7, "tags are not supported"),
    ('env: {A: "\\0"}', 10, "a value cannot hold a NUL"),
    ('env: {A: "${{ env.args.b }}"}', 10, "${{ env.args.b }} is not declared"),
    ("args: {a: {description: x}}", 8, "args.a has either a default or required: true"),
    ("args: {a: {required: true}}", 8, "the argument a is needed"),
    ("args: {a: {default: x1, pattern: x}}", 34, "the argument a must match"),
    ("args: {a: {default: z, enum: [x, y]}}", 30, "the argument a must be one of x, y"),
    ("additionalWorkspaces: [{path: .}]", 24, "additionalWorkspaces needs a workspace"),
    ("secrets: {a: {command: x, snapshot: true, refresh: 1m}}", 14, "refresh and noVerify go"),
    ("registries: {a.test: {username: {value: x}}}", 22, "a.test lacks the key secret"),
    ("sandboxOptions: {memory: 1k}", 26, "sandboxOptions.memory must be a size of at least"),
    ("workspace: missing", 12, "cannot use"),
    ("kits: [missing]", 8, "cannot read"),
    ("mcp: {servers: [{name: a, command: missing}]}", 36, "there is no program missing"),
    ("ports: [{sandbox: 1, protocol: tcp6, hostIP: 127.0.0.1}]", 9, "the protocol does not go"),
]


@pytest.fixture(scope="module")
def shared():
    instance = Instance()
    yield instance
    instance.close()


def show(sbx, *args, **options):
    return json.loads(sbx.sbx("env", "show", "--json", *args, **options).stdout)


def fits_schema(text):
    return jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text))


def test_init_writes_a_starter_whose_comments_also_load(fresh):
    assert "sbx env init" in fresh.fails("env", "run")
    fresh.sbx("env", "init")
    path = fresh.project / "sbxenv.yaml"
    assert show(fresh)["name"] == "shell-project" and fits_schema(path.read_text())
    path.write_text(text := re.sub(r"^#(?! \S)", "", path.read_text(), flags=re.M))
    assert show(fresh)["ports"] == [{"sandbox": "3000", "host": "8080"}] and fits_schema(text)
    assert "exists" in fresh.fails("env", "init") and path.read_text() == text


def test_show_masks_secrets_and_prints_a_file_that_means_the_same(shared):
    write(shared, EVERYTHING)
    shown = shared.sbx("env", "show").stdout
    assert "made-up" not in shown + json.dumps(show(shared)) and "gh auth token" in shown
    assert show(shared, write(shared, shown, "shown.yaml", head="")) == show(shared)


def test_values_keep_their_spelling(shared):
    values = ["1.10", "no", "007", "1e3", "0x1F", "True", "2024-01-02", "12:30", "$HOME", "${A}"]
    write(shared, "env:\n" + "".join(f"  V{i}: {value}\n" for i, value in enumerate(values)))
    assert list(show(shared)["env"].values()) == values


def test_null_leaves_a_key_out_even_if_it_comes_from_an_argument(shared):
    ports = "ports:\n- sandbox: 80\n  host: ${{ env.args.port }}\n"
    options = "sandboxOptions: {template: ~, memory: null}\n"
    write(shared, 'args: {port: {default: ""}}\nenv: {A: null}\n' + ports + options)
    shown = show(shared)
    assert (shown["ports"], shown["sandboxOptions"]) == ([{"sandbox": "80"}], {})
    assert shown["env"] == {"A": "null"}


@pytest.mark.parametrize(
    "pattern, good, bad",
    [
        (".{2}", "éü", "é"),
        ("[äö]", "ö", "ü"),
        (r"\w[\w-]+", "a_-", "aé"),
        (r"\A(?P<major>\d+)\.(?<minor>\d+?)\z", "1.10", "1."),
    ],
)
def test_a_pattern_means_what_it_does_in_re2(shared, pattern, good, bad):
    write(shared, f"args: {{a: {{default: '{good}', pattern: '{pattern}'}}}}\n")
    show(shared)
    assert "must match" in shared.fails("env", "show", f"--env-arg=a={bad}")


def test_what_would_not_be_found_is_explained(shared):
    write(shared, "mcp: {servers: [{name: a, command: sh, args: [./server]}]}\n")
    assert "so ./server is not the project's" in shared.sbx("env", "plan").stdout
    write(shared, "kits: [registry.test/team/kit:1]\n")
    assert "registries and zip files are not supported" in shared.fails("env", "plan")


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_may_be_saved_in_any_usual_way(shared, newline, encoding):
    path = write(shared, EVERYTHING)
    plain = show(shared)
    path.write_bytes(("\ufeff" + HEAD + EVERYTHING).replace("\n", newline).encode(encoding))
    assert show(shared) == plain
    assert plain["lifecycle"]["initialize"][0]["command"] == "echo one\necho two\n"


def test_anchors_and_merge_keys_are_written_out(shared):
    write(shared, "x-a: &a {A: 1, B: 2}\nx-b: &b {A: 3, C: &c 4}\nenv: {B: *c, <<: [*a, *b]}\n")
    assert show(shared)["env"] == {"A": "1", "B": "4", "C": "4"}


def test_later_files_are_laid_over_earlier_ones(shared):
    first = """workspace: .
env: {A: 1, B: 1}
cmd: [a, b]
kits: [{source: kit, args: {a: 1, b: 1}}]
ports: [{sandbox: 1, host: 10}, {sandbox: 2}]
additionalWorkspaces: [{path: a, target: /t, readOnly: true}]
mcp: {servers: [{name: s, command: cat}]}
lifecycle: {initialize: [{command: one}]}
"""
    second = """workspace: {clone: true}
env: {B: "${{ env.fileDir }}", C: "${{ env.projectDir }}"}
cmd: [c]
kits: [{source: ../kit, args: {b: 2}}]
ports: [{sandbox: 1}, {sandbox: 3}]
additionalWorkspaces: [{path: b, target: /t}]
mcp: {servers: [{name: s, url: "http://api.test/"}]}
lifecycle: {initialize: [{command: two}]}
"""
    write(shared, first)
    write(shared, second, "sub/sbxenv.yaml", head="")
    top = str(shared.project)
    assert show(shared, top, f"{top}/sub", cwd="/") == {
        **yaml.safe_load(HEAD),
        "workspace": {"path": top, "clone": "true"},
        "env": {"A": "1", "B": f"{top}/sub", "C": top},
        "cmd": ["c"],
        "kits": [{"source": f"{top}/kit", "args": {"a": "1", "b": "2"}}],
        "ports": [{"sandbox": "1"}, {"sandbox": "2"}, {"sandbox": "3"}],
        "additionalWorkspaces": [{"path": f"{top}/sub/b", "target": "/t"}],
        "mcp": {"servers": [{"name": "s", "url": "http://api.test/"}]},
        "lifecycle": {"initialize": [{"command": "one"}, {"command": "two"}]},
    }
    assert "lacks the key schemaVersion" in shared.fails("env", "show", "sub")
    write(shared, "ports: [{sandbox: 1, host: bad}]")
    assert "project/sbxenv.yaml:4:28: " in shared.fails("env", "show", ".", "sub")


def test_the_users_own_file_lies_under_the_projects_unless_a_path_is_given(fresh):
    base = fresh.home / ".sbxenv.yaml"
    base.write_text("workspace: ${{ env.projectDir }}/sub\nenv: {A: base, B: base}\n")
    write(fresh, "env: {B: own}\n")
    write(fresh, "env: {C: ignored}\n", ".sbxenv.yaml")
    assert show(fresh)["env"] == {"A": "base", "B": "own"}
    assert show(fresh)["workspace"] == {"path": f"{fresh.project}/sub"}
    assert show(fresh, ".")["env"] == {"B": "own"}
    for text, cause in [("name: all", "cannot set name"), ("workspace: /srv", "must start with")]:
        base.write_text(text)
        assert cause in fresh.fails("env", "show")


def test_arguments_come_from_defaults_then_files_then_flags(shared):
    declared = "args: {a: {default: 0}, b: {default: 0}, c: {default: 0}, d: {required: true}}\n"
    uses = " ".join(f"${{{{ env.args.{name} }}}}" for name in "abcd")
    write(shared, declared + f"env:\n  V: {uses} $${{{{ env.args.a }}}}\n")
    (shared.project / "one").write_bytes(b"\xef\xbb\xbf# Comment\r\n\r\nb=1\r\nc=1\r\nd=1\r\n")
    (shared.project / "two").write_text("c='2'\nd=2")
    flag = "--env-arg=d=x: ${{ env.args.a }}"
    shown = show(shared, flag, "--env-args-file=one", "--env-args-file=two", "--name=other")
    assert shown["env"] == {"V": "0 1 '2' x: ${{ env.args.a }} ${{ env.args.a }}"}
    assert shown["name"] == "other"
    assert "argument 'e'" in shared.fails("env", "show", flag, "--env-arg=e=1")


@pytest.mark.parametrize("line, column, cause", MISTAKES + DEEPER_MISTAKES, ids=str)
def test_a_mistake_is_reported_with_its_place(shared, line, column, cause):
    path = write(shared, line + "\n")
    assert shared.fails("env", "plan").startswith(f"error: {path}:4:{column}: {cause}")


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", ":1:1: the file must be a mapping"),
        (b"schemaVersion: '2'\nagent: shell", ':1:16: schemaVersion must be "1"'),
        (b"schemaVersion: '1'\nagent: nobody", ":2:8: unknown agent 'nobody'"),
        (b"schemaVersion: '1'", ":1:1: the file lacks the key agent"),
        (b"agent: shell\nenv: {A: gr\xfc\xdf}", ":2:12: invalid"),
        (b"agent: shell\n---\nagent: shell", ":2:1: the file has more than one document"),
        (b"x-a: " + b"[" * 100_000, "nested more than 16 deep"),
        (b"#" * 300_000, "larger than the limit"),
        (
            b"x-0: &a0 [a, a]\n"
            + b"".join(b"x-%d: &a%d [%s]\n" % (i + 1, i + 1, b"*a%d, " % i * 9) for i in range(12)),
            "more than 50000 values",
        ),
        (HEAD.encode() + b"env: {A: %s}" % (b"a" * 110_000), ":4:7: env has at most 100 KiB"),
        (HEAD.encode() + b"ports:\n" + b"- sandbox: 1\n" * 257, ":261:3: ports has at most 256"),
        (b"env:\n\tA: 1", "the line has a tab"),
        ("agent:\u00a0shell".encode(), "no-break space"),
        (b"```yaml\nagent: shell\n```", "Markdown fence"),
        (b"agent: shell\ncmd: [${{ env.fileDir }}]", "put quotes round"),
    ],
    ids=range(15),
)
def test_a_file_that_cannot_be_one_is_refused(shared, content, cause):
    (shared.project / "sbxenv.yaml").write_bytes(content)
    assert cause in shared.fails("env", "plan")


def test_the_schema_agrees_with_the_loader_on_files():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    examples = [path.read_text() for path in EXAMPLES.glob("*/sbxenv.yaml")]
    assert len(examples) == 3 and all(map(fits_schema, [HEAD + EVERYTHING, *examples]))
    assert [line for line, _, _ in MISTAKES if fits_schema(HEAD + line)] == []


def mappings(schema, wrap):
    """Each set of keys in the schema, with a document that has an unknown key in that place."""
    if "$ref" in schema:
        schema = SCHEMA["definitions"][schema["$ref"].rpartition("/")[2]]
    if "properties" in schema:
        yield set(schema["properties"]), wrap({"zzzzzz": 1})
    for key, inner in schema.get("properties", {}).items():
        yield from mappings(inner, lambda value, key=key: wrap({key: value}))
    if "items" in schema:
        yield from mappings(schema["items"], lambda value: wrap([value]))
    if schema.get("additionalProperties"):
        key = "/a" if schema["propertyNames"]["pattern"] == "^/" else "a"
        yield from mappings(schema["additionalProperties"], lambda value: wrap({key: value}))
    for inner in schema.get("anyOf", []) + schema.get("allOf", []):
        yield from mappings(inner, wrap)


def test_the_schema_has_the_loaders_keys_in_every_place(shared):
    places = list(mappings(SCHEMA, json.dumps))
    assert len(places) == 19
    for keys, document in places:
        write(shared, document, head="")
        listed = shared.fails("env", "show").partition("the keys there are: ")[2]
        assert set(listed.strip().split(", ")) == keys, document
