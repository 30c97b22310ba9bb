from shoal.workers.cli import main

raise SystemExit(main())
