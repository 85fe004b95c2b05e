"""Work that runs in the background and is found again after a reload or a restart."""

from popsynth.jobs.job import Job, Lane, create, find, finished, jobs_of, latest

__all__ = ["Job", "Lane", "create", "find", "finished", "jobs_of", "latest"]
