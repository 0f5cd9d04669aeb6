"""Runs in Caffe's own Python 3.6. Each job on stdin gets a fork, since a failed check aborts."""

import json
import os
import signal
import sys
import tempfile

import caffe

SECONDS = 120


def build(job, path, result):
    if job.get("cwd"):
        os.chdir(job["cwd"])
    if job.get("solver"):
        solver = caffe.get_solver(path)
        solver.step(job.get("forward", 0))
        net = solver.net
    else:
        phase = caffe.TRAIN if job["phase"] == "train" else caffe.TEST
        net = caffe.Net(path, phase, level=job["level"], stages=job["stages"])
        if job.get("weights"):
            net.copy_from(job["weights"])
        for _ in range(job.get("forward", 0)):
            net.forward()
    if job.get("save"):
        (net.save_hdf5 if job["save"].endswith(".h5") else net.save)(job["save"])
    params = [[list(blob.shape) for blob in layer.blobs] for layer in net.layers]
    result.write(json.dumps(list(zip(net._layer_names, params))))  # noqa: B905
    result.flush()


def judge(job):
    with tempfile.NamedTemporaryFile(suffix=".prototxt") as net, tempfile.TemporaryFile() as log:  # noqa: SIM117
        with tempfile.TemporaryFile("w+") as result:
            net.write(job["text"].encode("utf-8", "surrogateescape"))
            net.flush()
            child = os.fork()
            if not child:
                signal.alarm(SECONDS)
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                try:
                    build(job, net.name, result)
                except Exception as error:
                    os.write(2, f"F0000 exception] {error}\n".encode())
                    os._exit(1)
                os._exit(0)
            status = os.waitpid(child, 0)[1]
            log.seek(0)
            result.seek(0)
            params = json.loads(result.read() or "[]")
            return {
                "status": status,
                "log": log.read().decode("utf-8", "replace"),
                "params": params,
            }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(judge(json.loads(line))), flush=True)
