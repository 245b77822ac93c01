"""Run the benchmarks, each in a fresh process, and report."""

import argparse
import dataclasses
import json
import multiprocessing
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench import build, plan, report
from bench.measure import Figure, Settings


def groups_of(jobs: list[plan.Job], only_checks: bool) -> list[list[plan.Job]]:
    """The jobs of each process. One that is timed has its own."""
    if not only_checks:
        return [[job] for job in jobs]
    return [[job for job in jobs if job.all_threads == kind] for kind in (False, True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny inputs: checks, not figures")
    parser.add_argument("--only", nargs="+", choices=plan.SUITES, default=plan.SUITES)
    parser.add_argument("--match", default="", help="run only jobs whose name has this in it")
    parser.add_argument("--output", type=Path, help="a folder for results.json and chart.svg")
    options = parser.parse_args()
    settings = Settings(options.quick)
    output = options.output or settings.folder
    for folder in output, settings.folder:
        folder.mkdir(parents=True, exist_ok=True)

    jobs = [job for job in plan.jobs() if job.suite in options.only and options.match in str(job)]
    needs = {"matplotlib", *(need for job in jobs for need in job.needs)}
    missing = sorted(need for need in needs if not plan.is_installed(need))
    jobs = [job for job in jobs if not set(job.needs) & set(missing)]
    print("Compiling the native contenders", file=sys.stderr)
    build.compile_all(options.quick)

    figures: list[Figure] = []
    for group in groups_of(jobs, options.quick):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            for job in group:
                print(f"[{jobs.index(job) + 1}/{len(jobs)}] {job}", file=sys.stderr)
                figures += fresh.submit(job.run, settings).result()

    print(*report.details(figures), *report.each_call(figures), *report.summary(figures), sep="\n")
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    results = {
        "machine": machine,
        "quick": options.quick,
        "not_installed": missing,
        "figures": [dataclasses.asdict(figure) for figure in figures],
    }
    (output / "results.json").write_text(json.dumps(results, indent=1))
    if "matplotlib" not in missing:
        report.draw(figures, output / "chart.svg")
    print(f"Measured on {machine}. Results are in {os.path.relpath(output)}.")
    if missing:
        print(f"Not installed, so left out: {', '.join(missing)}.")
    if options.quick:
        print("Every output was right. Quick figures say nothing about speed.")


if __name__ == "__main__":
    main()
