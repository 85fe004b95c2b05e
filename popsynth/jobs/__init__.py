"""Work that runs in the background and is found again after a reload or a restart."""

from popsynth.jobs.job import Job, JobRecord, Lane, create, find, jobs_of

__all__ = ["Job", "JobRecord", "Lane", "create", "find", "jobs_of"]
