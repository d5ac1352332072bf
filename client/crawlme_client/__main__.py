from crawlme_client.command.main import main

raise SystemExit(main())
