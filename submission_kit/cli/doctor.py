"""The command that says what this machine will compute on."""

import textwrap

import click

from evaluator.errors import InputError


@click.command()
@click.option("--device", help="The device to check against the CPU.  [default: gpu:0, if any]")
def doctor(device: str | None) -> None:
    """Tell what this machine will compute on, and what it has.

    With a GPU, four small jobs are run on it and on the CPU. The exit status is 1 if they differ.

    \b
    Example:
      submission-kit doctor
    """
    from evaluator.text.alignment import aligned
    from submission_kit import hardware
    from submission_kit.doctor.agreement import TOLERANCE, compare_with_cpu
    from submission_kit.doctor.machine import describe_machine

    for title, fact in describe_machine().items():
        lines = [part for line in fact.splitlines() for part in textwrap.wrap(line, 80)]
        click.echo(f"{title:<17}" + f"\n{'':<17}".join(lines))
    if not (device := device or ("gpu:0" if hardware.has_gpu() else None)):
        return
    checks = compare_with_cpu(device)
    rows = [["", "difference", "CPU", device, "speed-up"]]
    for name, difference, cpu, other in checks:
        times = (f"{1000 * seconds:.0f} ms" for seconds in (cpu, other))
        rows.append([name, f"{difference:.1e}", *times, f"{cpu / other:.1f}x"])
    click.echo(f"\n{aligned(rows, left=1)}")
    if wrong := [check.workload for check in checks if not check.holds]:
        raise InputError(f"{device} differs from the CPU by over {TOLERANCE}: {', '.join(wrong)}.")
    click.echo(f"\n{device} computes what the CPU does, to within {TOLERANCE}.")
