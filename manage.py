#!/usr/bin/env python3
from crawlme.cli import main

if __name__ == "__main__":
    main()
