import sys

from gpubake.cli import main

sys.exit(main())
