from panoseg_service.cli import app

app(prog_name="panoseg")
