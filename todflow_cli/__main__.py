from todflow_cli.main import main

raise SystemExit(main())
