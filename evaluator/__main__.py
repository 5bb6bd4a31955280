from evaluator.cli.main import main

main(prog_name="python -m evaluator")
