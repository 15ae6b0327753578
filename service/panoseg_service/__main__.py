from panoseg_service.cli import main

main()
