"""Runs under CNTK's own Python 3.6: sweeps each file named on stdin with the real reader.

Each sweep is a forked process, many at once, because a failing read sleeps through five tries.
"""

import json
import os
import sys
import tempfile

import cntk
from cntk import io

AT_ONCE = 112


def stream_defs(job):
    if job.get("code"):
        return eval(job["code"], vars(io))
    defs = {}
    for number, stream in enumerate(job["streams"]):
        field, dim, *flags = stream.split(":")
        defs["s" + str(number)] = io.StreamDef(
            field, int(dim), is_sparse="sparse" in flags, defines_mb_size="mb" in flags
        )
    return io.StreamDefs(**defs)


def sweep(job):
    defs = stream_defs(job)
    source = io.MinibatchSource(
        io.CTFDeserializer(job["path"], defs),
        randomize=False,
        max_sweeps=1,
        frame_mode=job.get("frame_mode", False),
    )
    read = {d.stream_alias: {"sequences": 0, "samples": 0, "values": []} for d in defs.values()}
    for batch in iter(lambda: source.next_minibatch(256), {}):
        for name, declared in defs.items():
            data, stream = batch[source.streams[name]], read[declared.stream_alias]
            stream["sequences"] += data.num_sequences
            stream["samples"] += data.num_samples
            if job.get("values"):
                variable = cntk.sequence.input_variable(declared.dim, is_sparse=declared.is_sparse)
                for sequence in data.as_sequences(variable):
                    dense = sequence.toarray() if declared.is_sparse else sequence
                    stream["values"].append(dense.tolist())
    return read


def start(job):
    answer, log = tempfile.TemporaryFile("w+"), tempfile.TemporaryFile()  # noqa: SIM115
    child = os.fork()
    if child == 0:
        os.dup2(log.fileno(), 2)
        try:
            json.dump({"error": None, "streams": sweep(job)}, answer)
        except RuntimeError as error:
            json.dump({"error": str(error).partition("\n")[0], "streams": None}, answer)
        answer.flush()
        os._exit(0)
    return child, answer, log


def finish(child, answer, log):
    _, status = os.waitpid(child, 0)
    with answer, log:
        answer.seek(0)
        log.seek(0)
        verdict = {"error": "crashed", "streams": None} if status else json.load(answer)
        lines = log.read().decode("utf-8", "replace").split("\n")
    return dict(verdict, warnings=[line for line in lines if line.startswith(("WARN", "ERROR"))])


if __name__ == "__main__":
    jobs, verdicts = json.load(sys.stdin), []
    for first in range(0, len(jobs), AT_ONCE):
        running = [start(job) for job in jobs[first : first + AT_ONCE]]
        verdicts += [finish(*one) for one in running]
    json.dump(verdicts, sys.stdout)
