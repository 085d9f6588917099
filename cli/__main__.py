from freeform_cli.main import run

run()
