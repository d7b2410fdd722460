import sys

from inasmuch._cli import main

sys.exit(main())
