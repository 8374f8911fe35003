"""Package managers in a sandbox use the host's mirrors, and get none of its credentials."""

import pytest
from world import World

TOKEN = "Zq7kP2mX9aLw4RtB"
INSTALL = "(sudo apt-get update; sudo apt-get install -y made) >&2; cat /usr/share/made/file"


@pytest.fixture
def own_apt():
    """A world whose host has no apt settings but the test's."""
    world = World(["/etc/apt", "/var/lib/apt/lists"])
    yield world
    world.close()


def publish_package(world):
    build = """mkdir -p p/DEBIAN p/usr/share/made; echo here >p/usr/share/made/file; chmod -R 755 p
        printf 'Package: made\\nVersion: 1\\nArchitecture: all\\nMaintainer: T\\n' >p/DEBIAN/control
        echo 'Description: d' >>p/DEBIAN/control; dpkg-deb --root-owner-group -b p www/made.deb
        cd www; { cat ../p/DEBIAN/control; echo "Filename: made.deb"
        echo "Size: $(wc -c <made.deb)"; echo "SHA256: $(sha256sum <made.deb | cut -c-64)"
        } >Packages"""
    world.run(["sh", "-ec", build], cwd=world.dir)


def test_apt_installs_from_a_repository(online):
    publish_package(online)
    sources = """rm -f /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] https://api.test/ ./' >/etc/apt/sources.list"""
    assert online.inside(f"{sources}; {INSTALL}") == "here\n"


def test_the_hosts_mirror_is_open_and_a_workspaces_is_not(world):
    (world.home / ".npmrc").write_bytes(b"\xef\xbb\xbfregistry=http://me:pw@private.test/\r\n")
    (world.project / ".npmrc").write_text("registry=http://other.test/\n")
    world.create()
    assert world.inside("echo $NPM_CONFIG_REGISTRY") == "http://private.test/\n"
    assert world.curl("http://private.test/") == "hello\n"
    assert "no rule allows" in world.curl("http://other.test/")
    world.sbx("policy", "init", "deny-all")
    assert "no rule allows" in world.curl("http://private.test/")


@pytest.mark.parametrize("user", ["tok3n==", "me:a,b;c'd", "me:a/b"])
def test_a_mirror_on_loopback_works_and_keeps_its_password(world, user):
    world.env["PIP_INDEX_URL"] = f"http://{user}@localhost/"
    world.create()
    assert world.inside("echo $PIP_INDEX_URL") == "http://host.docker.internal:80/\n"
    assert world.curl("$PIP_INDEX_URL") == "hello\n"


def test_the_host_runs_no_program_that_a_sandbox_put_on_its_path(world):
    world.env["PATH"] = f"{world.project}/bin:{world.env['PATH']}"
    world.create()
    world.sbx("secret", "set", "github", "--command", "printf key | cat")
    plant = f"printf '#!/bin/sh\\ntouch {world.root}/ran' >bin/$name; chmod +x bin/$name"
    world.inside(f"mkdir bin; for name in conda npm cat; do {plant}; done")
    assert world.curl('-H "Authorization: $GH_TOKEN" https://github.com/') == "hello\n"
    assert world.seen("authorization") == ["key"]
    assert not (world.root / "ran").exists()


def test_apts_proxy_leads_to_its_sources_alone_and_no_credential_gets_in(own_apt):
    world, apt = own_apt, own_apt.host / "etc/apt"
    publish_package(world)
    (apt / "apt.conf").write_text(
        'Acquire { HTTP { proxy "http://me:hush@127.0.0.1:3128/"; }; };\r\n'
        'Acquire::http::Proxy::other.test "DIRECT";\n'
    )
    (apt / "sources.list").write_text(
        "deb [trusted=yes] http://me:hush@mirror.test/ ./\n"
        f"deb [trusted=yes] http://other.test/{TOKEN}/ ./\n"
    )
    for name in (f"other.test_{TOKEN}_._Packages", "kept.test_._Packages"):
        (world.host / "var/lib/apt/lists" / name).write_text("")
    world.allow("api.test")
    world.create()
    visible = world.inside("grep -r '' /etc/apt; ls /var/lib/apt/lists")
    assert "kept.test" in visible and "hush" not in visible and TOKEN not in visible
    assert world.inside(INSTALL) == "here\n"
    assert world.curl("http://api.test/") == "hello\n"
    routes = {(host, port) for host, (_, port) in zip(world.seen("host"), world.seen("reached"))}
    assert routes == {("mirror.test", 3128), ("other.test", 80), ("api.test", 80)}
    assert set(world.seen("proxy-authorization")) == {"Basic bWU6aHVzaA=="}
    assert "no rule allows" in world.curl("http://host.docker.internal:3128/")


def test_a_token_in_a_mirrors_path_stays_outside_unless_it_is_passed(world):
    (world.home / ".npmrc").write_text(f"registry=https://mirror.test/{TOKEN}/npm/\n")
    world.env["PIP_INDEX_URL"] = f"https://other.test/simple/?key={TOKEN}"
    world.create()
    assert TOKEN not in world.inside("env; grep -rsI '' /run/sbx || true")
    registry = "echo $NPM_CONFIG_REGISTRY"
    assert world.inside(registry) == "https://mirror.test/token-withheld-by-sbx/npm/\n"
    world.create("trusted", "-e", f"NPM_CONFIG_REGISTRY=https://mirror.test/{TOKEN}/npm/")
    assert TOKEN in world.inside(registry, "trusted")


def test_condas_channels_are_open_as_set_or_else_as_conda_says(world):
    (world.home / ".condarc").write_text("channels:\n  - https://mirror.test/main\n")
    (world.home / "conda").write_text("#!/bin/sh\necho 'channel_alias: https://other.test'\n")
    (world.home / "conda").chmod(0o755)
    world.env["PATH"] += f":{world.home}"
    world.create()
    assert world.curl("https://mirror.test/ https://other.test/") == "hello\n" * 2
    assert world.curl("https://api.test/") == "failed\n"
