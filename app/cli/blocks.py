"""The commands that write and test hardware, and those that say what is at hand."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .common import DesignArgument, Json, Set, print_json, print_table

Designs = Annotated[
    list[str] | None,
    typer.Argument(metavar="[DESIGN]...", help="Files, examples or kinds of block. By default, every kind."),
]


def gen(
    design: DesignArgument,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="Where to write.")],
    overrides: Set = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also replace files that gen did not write.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a design's Verilog, datasheet and companion files."""
    from ..generate import gen

    result = gen(design, output, overrides=overrides or (), force=force)
    if as_json:
        return print_json(result.to_json())
    return print_table(["File", "What it is"], result.files.items())


def sim(
    designs: Designs = None,
    simulator: Annotated[str, typer.Option(metavar="NAME", help="verilator, icarus, or all.")] = "verilator",
    seed: Annotated[int, typer.Option(help="Of all that is random in the benches.")] = 1,
    waves: Annotated[bool, typer.Option("--waves", help="Leave a waveform beside each log.")] = False,
    test: Annotated[str, typer.Option(metavar="TEXT", help="Only the tests whose names hold this.")] = "",
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="For logs, waves and junit.xml.")
    ] = Path("build/sim"),
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Run the cocotb regression on the exported Verilog."""
    from ...tb.waves import how_to_open
    from ..simulation import sim

    result = sim(
        *designs or (),
        simulator=simulator,
        seed=seed,
        waves=waves,
        test=test,
        output=output,
        overrides=overrides or (),
    )
    if as_json:
        print_json(result.to_json())
    else:
        rows = [
            (
                o.design,
                f"{o.bench} {o.test}".strip(),
                o.simulator,
                "FAIL" if o.failure else "pass",
                f"{o.seconds:.2f}",
            )
            for o in result.outcomes
        ]
        print_table(["Design", "Test", "Simulator", "Result", "Seconds"], rows)
        print(f"\n{result.passed} passed, {result.failed} failed, seed {seed}. JUnit XML: {result.junit}")
        for path in dict.fromkeys(outcome.waves for outcome in result.outcomes if outcome.waves):
            print(f"Waves: {how_to_open(path)}")
    sys.stdout.flush()
    for outcome, command in result.reproducers.items():
        details = f"{outcome.failure}\n  log: {outcome.log}\n  reproduce: {command}"
        details += f"\n  waves: {how_to_open(outcome.waves)}" if outcome.waves else ""
        print(f"\nFAIL {outcome.design} {outcome.test}: {details}", file=sys.stderr)
    raise typer.Exit(1 if result.failed else 0)


def examples(
    name: Annotated[str | None, typer.Argument(help="Print this example, to save and change.")] = None,
    as_json: Json = False,
) -> None:
    """List the example designs and systems, or print one."""
    from ...base.sources import describe_examples

    listed = describe_examples(name)
    if as_json:
        return print_json({"examples": [example._asdict() for example in listed]})
    if name:
        return print(listed[0].path.read_text(encoding="utf-8"), end="")
    return print_table(["Name", "Kind", "What it is"], [(e.name, e.kind, e.summary) for e in listed])


def doctor(as_json: Json = False) -> None:
    """Say which outside tools are here, and how to get the rest."""
    from ..checkup import doctor

    result = doctor()
    if as_json:
        print_json(result.to_json())
    else:
        rows = [(tool.name, tool.purpose, tool.version, tool.path or "missing") for tool in result.tools]
        print_table(["Tool", "Needed for", "Version", "Where"], rows)
        print(f"\nCache: {result.cache}")
        for tool in result.tools:
            if tool.remedy:
                print(f"{tool.name}: {tool.remedy}.")


COMMANDS = [gen, sim, examples, doctor]
