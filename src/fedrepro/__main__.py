from fedrepro.cli import main

main()
