"""The verdict of a command that is run with --fail-on."""

import click

from sqlslice.cli.output import tell

GATE_FAILED = 1


def gate(fail_on: list[str], met_by: list[str]) -> None:
    """Say whether the gate passed, and exit if it did not. `met_by` names what the command found."""
    rule = f"--fail-on {','.join(fail_on)}"
    if met_by:
        tell(f"Failed: {rule} is met by {', '.join(met_by)}.")
        raise click.exceptions.Exit(GATE_FAILED)
    tell(f"Passed: nothing confirmed meets {rule}.")
