"""Compares an installed sbx with its peers, and prints Markdown. bench/run starts it."""

import argparse
import os
import re
from pathlib import Path

import chart
import env_rows
import network_rows
import peers
import sandbox_rows
import ssh_rows
import workspace_rows
from ground import Site
from table import Row, markdown, shortfalls

NAMES = {peers.SBX: "sbx"}


def machine(site: Site) -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["?"]
    programs = f"ssh -V; {site.prefix}/openssh/bin/ssh -V; dropbear -V"
    versions = re.findall(
        r"OpenSSH_[\w.]+|Dropbear \S+", site.output(["sh", "-c", f"({programs}) 2>&1"])
    )
    return f"{os.cpu_count()} cores of {model[0]}; {', '.join(versions)}"


def write_chart(rows: list[Row], path: Path) -> None:
    subjects = {name: peers.HEADINGS[name] for name in (peers.SBX, peers.FAST, peers.CONTROL)}
    drawn = [row for row in rows if row.targets and set(subjects) <= set(row.subjects)]
    path.write_text(chart.draw(drawn, subjects, peers.TUNED_SSHD))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where sbx is installed")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only", default="", help="a regular expression for the rows' titles")
    options = parser.parse_args()
    site = Site(options.prefix.resolve())
    measured = []
    try:
        print(f"{machine(site)}; {options.rounds} rounds.\n")
        ssh_rows.make_inputs(site)
        peers.start_peers(site)
        for group in (ssh_rows, network_rows, sandbox_rows, workspace_rows, env_rows):
            wanted = [row for row in group.ROWS if re.search(options.only, row.title)]
            if wanted:
                group.prepare(site)
                rows = [each for row in wanted for each in row.run(site, options.rounds)]
                print(markdown(rows, peers.HEADINGS if group is ssh_rows else NAMES), flush=True)
                measured += rows
            write_chart(measured, options.prefix / "out" / "bench.svg")
        print(shortfalls(measured, peers.HEADINGS))
    finally:
        site.close()


if __name__ == "__main__":
    main()
