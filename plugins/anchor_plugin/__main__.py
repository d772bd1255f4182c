import sys

from anchor_plugin.cli import main

sys.exit(main())
