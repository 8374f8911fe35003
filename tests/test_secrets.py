"""Sandboxes use keys that they never see."""

import base64
import hashlib
import os
import zipfile

import pytest
from harness import read_until
from world import KEY

AUTH = '-H "Authorization: Bearer $API_KEY"'
REAL = f"Bearer {KEY}"
# The key is built here from its halves, so that the search does not find itself.
SEARCH = f"""import glob, re
found = re.compile(b"{KEY[:8]}(?={KEY[8:]})").search
searched = 0
for process in glob.glob("/proc/[0-9]*"):
    try:
        memory = open(process + "/mem", "rb", 0)
    except OSError:
        continue
    for start, end in re.findall(r"^(\\w+)-(\\w+) rw", open(process + "/maps").read(), re.M):
        memory.seek(int(start, 16))
        assert not found(memory.read(int(end, 16) - int(start, 16))), process
    searched += open(process + "/comm").read() == "curl\\n"
print(searched)
"""
BY_HAND = """import os, socket, ssl, sys
raw = socket.create_connection(("api.test", 443))
context = ssl.create_default_context()
context.check_hostname = False
tls = context.wrap_socket(raw, server_hostname=sys.argv[1])
tls.sendall(os.path.expandvars(sys.argv[2]).replace("|", "\\r\\n").encode())
print(tls.recv(4096).decode().split()[1])
if "Upgrade" in sys.argv[2]:
    tls.sendall(b"ping\\n")
    print(tls.recv(4096).decode().strip())
"""


@pytest.fixture
def keyed(online):
    online.sbx("secret", "set-custom", "--host", "api.test", "--env", "API_KEY", input=KEY + "\r\n")
    return online


def by_hand(world, server_name, request):
    return world.sbx("exec", "demo", "python3", "-c", BY_HAND, server_name, request, check=False)


@pytest.mark.parametrize("route", ["", "--noproxy '*'"], ids=["proxy", "direct"])
def test_the_key_goes_to_its_host_on_each_request_of_a_connection(keyed, route):
    assert keyed.curl(f"{route} {AUTH} https://api.test/ https://api.test/") == "hello\n" * 2
    assert keyed.seen("authorization") == [REAL, REAL]
    assert len(set(keyed.seen("port"))) == 1


def test_java_gets_the_trust_store_once_there_is_a_secret_unless_it_has_options(online):
    show = "echo $JAVA_TOOL_OPTIONS"
    assert online.inside(show) == "\n"
    online.sbx("secret", "set", "github", "--value-stdin", input=KEY)
    assert online.inside(show) == "-Djavax.net.ssl.trustStore=/run/sbx/cacerts\n"
    online.create("own", "-e", "JAVA_TOOL_OPTIONS=-Xmx1g")
    assert online.inside(show, "own") == "-Xmx1g\n"


def test_the_key_goes_nowhere_else(keyed):
    assert keyed.curl(f"{AUTH} https://other.test/ http://api.test/") == "hello\n" * 2
    keyed.curl(f"{AUTH} -H 'Host: other.test' https://api.test/")
    keyed.curl(f"{AUTH} --connect-to api.test:443:other.test:443 https://api.test/")
    keyed.curl(f"{AUTH} --connect-to other.test:443:api.test:443 https://other.test/")
    keyed.curl('-H "Access-Control-Request-Headers: $API_KEY" https://api.test/')
    keyed.curl(f"{AUTH} -H 'X-HTTP-Method-Override: trace' https://api.test/")
    keyed.curl(f"{AUTH} -X GET -d body https://api.test/")
    head = "Host: api.test|Authorization: $API_KEY"
    by_hand(keyed, "api.test", f"GET https://other.test/ HTTP/1.1|{head}||")
    by_hand(keyed, "api.test", f"GET / HTTP/1.1|{head}|Host: other.test||")
    by_hand(keyed, "api.test", f"POST / HTTP/1.1|{head}|Content-Length: 1|Content-Length: 2||ab")
    assert KEY not in (keyed.dir / "seen.jsonl").read_text()
    assert keyed.curl(f"{AUTH} --location-trusted https://api.test/redirect") == "hello\n"
    assert [value == REAL for value in keyed.seen("authorization")[-2:]] == [True, False]


def test_a_server_that_cannot_prove_its_name_gets_nothing(online):
    online.allow("impostor.test")
    online.sbx("secret", "set-custom", "--host", "impostor.test", "--env", "API_KEY", input=KEY)
    assert "cannot verify impostor.test" in online.curl(f"{AUTH} https://impostor.test/")
    assert online.seen("path") == []


def test_streams_uploads_and_websockets_work_and_the_key_is_nowhere_inside(keyed):
    command = f"exec curl -sN {AUTH} https://api.test/stream"
    stream = keyed.start([keyed.program, "exec", "demo", "sh", "-c", command])
    read_until(stream.stdout, b"first\n")
    assert keyed.sbx("exec", "demo", "python3", "-c", SEARCH).stdout == "1\n"
    keyed.curl("https://other.test/release")
    assert stream.stdout.readall() == b"last\n"
    data = os.urandom(20_000_000)
    (keyed.project / "up").write_bytes(data)
    assert (
        keyed.curl(f"{AUTH} --data-binary @up https://api.test/")
        == hashlib.sha256(data).hexdigest()
    )
    upgrade = "Host: api.test|Authorization: Bearer $API_KEY|Connection: Upgrade|Upgrade: websocket"
    assert by_hand(keyed, "api.test", f"GET /socket HTTP/1.1|{upgrade}||").stdout == "101\nPING\n"
    assert keyed.seen("authorization") == [REAL] * 3
    assert KEY not in keyed.inside("env") + keyed.sbx("secret", "ls").stdout
    assert keyed.run(["grep", "-rlsF", KEY, keyed.root], check=False).stdout == ""
    assert keyed.inside("grep -rls 'PRIVATE KEY' /run/sbx /etc/ssl || true") == ""


def test_clients_trust_the_proxy_with_no_set_up(keyed):
    with zipfile.ZipFile(keyed.www / "made-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("made.py", "print('imported')")
        wheel.writestr(
            "made-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: made\nVersion: 1\n"
        )
        wheel.writestr("made-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("made-1.dist-info/RECORD", "")
    pip = "pip install -q --no-index https://api.test/made-1-py3-none-any.whl; python3 -m made"
    assert keyed.inside(pip) == "imported\n"
    fetch = (
        "fetch('https://api.test/', {headers: {authorization: 'Bearer ' + process.env.API_KEY}})"
    )
    script = f"{fetch}.then(reply => reply.text()).then(console.log)"
    assert keyed.sbx("exec", "demo", "node", "-e", script).stdout == "hello\n\n"
    assert keyed.seen("authorization") == [REAL]


def test_services_have_their_variables_and_headers_over_ssh(world):
    world.setup()
    world.create()
    world.sbx("secret", "set", "anthropic", input=KEY)
    request = 'curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -H "echo: $ANTHROPIC_API_KEY"'
    assert world.ssh("demo.sbx", f"{request} https://api.anthropic.com/").stdout == "hello\n"
    assert (world.seen("x-api-key"), world.seen("echo")) == ([KEY], ["proxy-managed"])
    world.sbx("secret", "set", "github", "--command", f"echo {KEY}")
    world.inside("git ls-remote https://github.com/locked.git || true")
    assert (
        world.seen("authorization")[0].split()[1]
        == base64.b64encode(f"x-access-token:{KEY}".encode()).decode()
    )


def test_a_sandboxs_own_secret_wins_and_removal_is_at_once(keyed):
    own = ["--sandbox", "demo"]
    keyed.sbx("secret", "set-custom", *own, "--host", "api.test", "--env", "API_KEY", input="own")
    keyed.curl(f"{AUTH} https://api.test/")
    keyed.sbx("secret", "rm", *own, "API_KEY")
    keyed.curl(f"{AUTH} https://api.test/")
    assert keyed.seen("authorization") == ["Bearer own", REAL]
    keyed.sbx("secret", "rm", "API_KEY")
    assert keyed.json("secret", "ls") == {"secrets": []}
    assert "issuer: CN=World" in keyed.curl("-v https://api.test/ 2>&1")


def test_a_secret_in_the_wrong_place_or_shape_is_refused_and_not_repeated(fresh):
    for args, text in (
        (["github", KEY], ""),
        (["github", "-t", KEY], ""),
        (["github"], f"{KEY}\nx"),
    ):
        assert KEY not in fresh.fails("secret", "set", *args, input=text)
    assert KEY not in fresh.fails("secret", "set", "github", "--command", f"echo {KEY}; exit 3")
    assert "host's name" in fresh.fails("secret", "set-custom", "--host", "**", "--env", "A")
    assert fresh.json("secret", "ls") == {"secrets": []}
