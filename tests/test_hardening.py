"""What the compiler and the linker were asked for is in the installed programs."""

import platform
import re
import subprocess

import pytest

from harness import PREFIX

FILES = [*PREFIX.glob("bin/*"), *PREFIX.glob("libexec/sbx/sbx-*")]
PROGRAMS = sorted(path for path in FILES if path.read_bytes().startswith(b"\x7fELF"))
LANDING_PADS = {"x86_64": "endbr64", "aarch64": "paciasp|bti"}


def output(*argv):
    return subprocess.check_output(argv, text=True, env={"PATH": "/usr/bin:/bin"})


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.name)
def test_a_program_is_hardened(program):
    elf = output("readelf", "--wide", "--program-headers", "--dynamic", "--symbols", program)
    assert re.search(r"Flags:.* NOW.* PIE", elf)
    assert "GNU_RELRO" in elf
    assert re.search(r"GNU_STACK.* RW ", elf)
    assert "__stack_chk_fail" in elf
    if pad := LANDING_PADS.get(platform.machine()):
        assert re.search(pad, output("objdump", "--disassemble=main", program))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.name)
def test_every_file_of_a_program_guards_its_stack(program):
    """The symbols cannot tell, since a static C library brings its own. gcc records its options."""
    contents = program.read_bytes()
    compilations = re.findall(rb"GNU C11 [^\0]* -std=c11 [^\0]*", contents)
    assert compilations or b"clang version" in contents
    for options in compilations:
        assert {b"-fstack-protector-strong", b"-fstack-clash-protection"} <= set(options.split())


def test_the_c_library_checks_sizes_unless_a_sanitizer_does():
    assert re.search("printf_chk|__asan_init", output("nm", "--dynamic", PREFIX / "bin" / "sbx"))
