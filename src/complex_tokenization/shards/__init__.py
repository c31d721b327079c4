"""From a corpus to files of ids: the job, resuming it, the layouts, and reading them back."""
