from submission_kit.cli import main

main(prog_name="submission-kit")
