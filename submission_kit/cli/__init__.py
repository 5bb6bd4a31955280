"""The `submission-kit` command. Each verb imports its work only when it runs."""

import click

from evaluator import __version__
from evaluator.cli.common import Commands
from evaluator.cli.compare import compare
from evaluator.cli.score import score
from evaluator.cli.validate import validate
from submission_kit.cli.cache import cache
from submission_kit.cli.caption import caption
from submission_kit.cli.data import check, export
from submission_kit.cli.definitions import runs, show
from submission_kit.cli.doctor import doctor
from submission_kit.cli.package import package
from submission_kit.cli.report import report
from submission_kit.cli.rescore import rescore
from submission_kit.cli.run import result, run, submission
from submission_kit.cli.sweep import sweep


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Medical image captioning for ImageCLEF and IU X-Ray. For research, not for diagnosis.

    \b
    Example:
      submission-kit run cp4 --data demo
    """


for command in (
    *(runs, show, run, sweep, result, rescore, submission, caption),
    *(score, compare, package, validate),
    *(check, export, report, cache, doctor),
):
    main.add_command(command)
