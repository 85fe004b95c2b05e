"""Every feature's time through the library, the command line and the pages, at three sizes."""
