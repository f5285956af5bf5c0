from bayesic.cli import main

main()
