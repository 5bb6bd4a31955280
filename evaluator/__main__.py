from evaluator.cli import main

main(prog_name="python -m evaluator")
