"""The dashboard: its pages, its background jobs and the studies that it keeps on disk."""
