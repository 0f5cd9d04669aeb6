"""Installs shapedoctor and its test tools into .venv, then runs pytest with any arguments given."""

import sys

from environment import install, program, run

EXTRAS = "arrays,caffe,cluster,keras,medical,onnx,paddle,torch"

install("--editable", f".[{EXTRAS}]", "--group", "test", "--group", "lint")
run(program("python"), "-m", "compileall", "-q", "src")  # Tests start hundreds of processes.
run(program("python"), "-m", "pytest", "--numprocesses=auto", "--dist=loadfile", *sys.argv[1:])
