"""Toolchains trust sbx's CA with no set-up. api.test has a secret, so the proxy ends its TLS."""

import json

import pytest

from installed_clients import CLIENTS
from world import KEY

# This JDK has a store of its own, as one that is downloaded inside has.
OWN_JDK = f"JAVA_HOME={CLIENTS}/openjdk/lib/jvm"
SILENT = "unset JAVA_TOOL_OPTIONS;"
FETCH = """class Fetch { public static void main(String[] arguments) throws Exception {
    new java.net.URI("https://api.test/").toURL().openStream().transferTo(System.out); } }"""
POM = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
PARENT = "<groupId>made</groupId><artifactId>parent</artifactId><version>1</version>"


@pytest.fixture
def keyed(world):
    world.allow("api.test")
    world.sbx("secret", "set-custom", "--host", "api.test", "--env", "API_KEY", input=KEY)
    world.sbx("create", "--name", "demo", "shell", world.project, f"{CLIENTS}:ro")
    assert world.curl('-H "Authorization: $API_KEY" https://api.test/') == "hello\n"
    assert world.seen("authorization") == [KEY]
    return world


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_uv(keyed):
    write(keyed.www / "script.py", "print(6 * 7)")
    assert keyed.inside(f"{CLIENTS}/uv/bin/uv run https://api.test/script.py") == "42\n"


def test_cargo(keyed):
    crate = {"name": "made", "vers": "1.2.3", "deps": [], "features": {}, "cksum": "0" * 64}
    write(keyed.www / "config.json", json.dumps({"dl": "https://api.test/"}))
    write(keyed.www / "ma/de/made", json.dumps(crate))
    script = f"""PATH={CLIENTS}/rust/bin:$PATH; cargo init --name app --vcs none
        echo 'made = {{ version = "1", registry = "own" }}' >>Cargo.toml
        CARGO_REGISTRIES_OWN_INDEX=sparse+https://api.test/ cargo generate-lockfile"""
    assert 'version = "1.2.3"' in keyed.inside(f"{script} && cat Cargo.lock")


def test_go(keyed):
    write(keyed.www / "made.test/m/@v/v1.2.3.info", json.dumps({"Version": "v1.2.3"}))
    write(keyed.www / "made.test/m/@v/v1.2.3.mod", "module made.test/m\n")
    command = "GOPROXY=https://api.test GOSUMDB=off go list -m made.test/m@v1.2.3"
    assert keyed.inside(command) == "made.test/m v1.2.3\n"


def test_the_systems_java_can_be_silenced(keyed):
    write(keyed.project / "Fetch.java", FETCH)
    assert keyed.inside(f"{SILENT} /usr/bin/java Fetch.java 2>&1") == "hello\n"


def test_another_jdk(keyed):
    write(keyed.project / "Fetch.java", FETCH)
    fetch = f"{OWN_JDK}; $JAVA_HOME/bin/java Fetch.java"
    assert keyed.inside(fetch) == "hello\n"
    assert "SSLHandshakeException" in keyed.inside(f"{SILENT} {fetch} 2>&1 || true")


def test_maven_on_another_jdk(keyed):
    parent = POM.format(f"{PARENT}<packaging>pom</packaging>")
    central = "<repository><id>central</id><url>https://api.test/</url></repository>"
    child = f"<parent>{PARENT}</parent><artifactId>app</artifactId>"
    write(keyed.www / "made/parent/1/parent-1.pom", parent)
    write(keyed.project / "pom.xml", POM.format(f"{child}<repositories>{central}</repositories>"))
    assert "BUILD SUCCESS" in keyed.inside(f"{SILENT} {OWN_JDK} mvn --batch-mode validate")


def test_gradle_on_another_jdk(keyed):
    write(keyed.www / "remote.gradle", "println 6 * 7")
    write(keyed.project / "build.gradle", "apply from: 'https://api.test/remote.gradle'\ntask none")
    assert keyed.inside(f"{SILENT} {OWN_JDK} {CLIENTS}/gradle/bin/gradle --quiet none") == "42\n"
