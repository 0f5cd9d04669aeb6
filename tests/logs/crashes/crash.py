"""Runs each snippet of a list as a user's script, and prints what Python would have printed.

It runs under any framework's own interpreter: `python crash.py < job.json`.
"""

import contextlib
import io
import json
import linecache
import os
import sys
import threading
import traceback
import warnings

job = json.load(sys.stdin)
results = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
names = {}
exec(job["prelude"], names)
logs = []
for snippet in job["snippets"]:
    source = "# A training script\n" + snippet + "\n"
    linecache.cache["train.py"] = len(source), None, source.splitlines(True), "train.py"
    log = io.StringIO()
    with contextlib.redirect_stderr(log), contextlib.redirect_stdout(log):
        warnings.simplefilter("always")
        try:
            exec(compile(source, "train.py", "exec"), dict(names))
        except Exception as error:
            traceback.print_exception(type(error), error, error.__traceback__.tb_next)
        for thread in threading.enumerate():
            if "_thread_loop" in thread.name:  # Paddle's reader may still be printing.
                thread.join(30)
    logs.append(log.getvalue())
json.dump(logs, results)
results.close()
os._exit(0)  # A loader's dead reader thread would keep the process alive.
