from corewatch.cli import main

main()
