"""A browser in a sandbox, with its own sandbox on."""

QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"


def test_headless_chromium(box):
    (box.project / "page.html").write_text("<script>document.write(6 * 7 + '!')</script>")
    said = box.inside(f"chromium --headless --disable-gpu {QUIET} --dump-dom file://$PWD/page.html")
    assert "42!" in said
