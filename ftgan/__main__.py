from ftgan.cli import main

main()
