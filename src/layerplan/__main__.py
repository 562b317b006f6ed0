from layerplan.cli import main

main()
