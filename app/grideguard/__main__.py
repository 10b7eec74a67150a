import sys

from grideguard.cli import main

sys.exit(main())
