from crawlme.cli import main

main()
