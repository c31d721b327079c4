"""From a corpus to files of ids: the job, resuming it, and the files."""
