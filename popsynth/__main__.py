"""`python -m popsynth`"""

from popsynth.cli import main

main()
