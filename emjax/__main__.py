from emjax.cli.main import main

main()
