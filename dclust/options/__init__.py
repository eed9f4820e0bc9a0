"""Every option, declared once. The command, the job file and the Python signatures follow.

Nothing here imports a library, so that `dclust --help` answers at once.
"""
