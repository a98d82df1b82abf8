"""The driver of Tarn's Spark engine: it runs a program once for each task, and shuffles its blocks.

It takes requests from the coordinator, a line of JSON each, and ends when that connection does.
Package engine describes what a task reads and writes.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import platform
import re
import socket
import struct
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from pyspark import RDD, InheritableThread, SparkContext, SparkFiles

Block = tuple[int, bytes]  # the task that gets it, and its bytes

# Spark wraps a task's error in several tracebacks, from which these marks take it out again.
MARKED = re.compile(r"<tarn>(.*?)</tarn>", re.DOTALL)


def failure(text: str) -> RuntimeError:
    return RuntimeError("<%s>%s</%s>" % ("tarn", text, "tarn"))  # noqa: UP031 - a traceback quotes this line


class Program:
    """The worker's program, as an executor runs it."""

    def __init__(self, name: str, args: list[str], cores: str) -> None:
        self.name, self.args, self.cores = name, args, cores

    def start(self, errors: IO[bytes]) -> subprocess.Popen[bytes]:
        command, env = [SparkFiles.get(self.name), *self.args], {**os.environ, "GOMAXPROCS": self.cores}
        try:
            return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=env)
        except OSError as error:
            machine = f"the worker {socket.gethostname()} ({platform.system()} on {platform.machine()})"
            if error.errno == errno.ENOEXEC:
                advice = "it is built for another architecture; name a build for the workers with --worker-program"
                raise failure(f"{machine} cannot run the program: {advice}") from None
            raise failure(f"{machine} cannot run the program: {error.strerror}") from None

    def run(self, heading: str, blocks: Iterable[bytes]) -> Iterator[Block]:
        with tempfile.TemporaryFile() as errors:
            process = self.start(errors)
            assert process.stdin and process.stdout
            try:
                with contextlib.suppress(BrokenPipeError):  # its status says why
                    send(process.stdin, heading, blocks)
                while len(head := process.stdout.read(8)) == 8:
                    task, length = struct.unpack(">II", head)
                    yield task, process.stdout.read(length)
                status = process.wait()
            finally:  # an end of its input makes it give up
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.close()
                process.stdout.close()
                process.wait()
            if status != 0:
                errors.seek(0)
                said = errors.read(2000).decode(errors="replace").strip().removeprefix("tarn: ")
                raise failure(said or f"a task ended with status {status} on {socket.gethostname()}")

    def check(self, _: int) -> None:
        with tempfile.TemporaryFile() as errors, self.start(errors) as process:
            process.kill()


def send(pipe: IO[bytes], heading: str, blocks: Iterable[bytes]) -> None:
    pipe.write(heading.encode())
    pipe.flush()
    for block in blocks:
        pipe.write(struct.pack(">I", len(block)))
        pipe.write(block)
    pipe.write(bytes(4))
    pipe.flush()


def itself(task: int) -> int:
    return task


class Driver:
    def __init__(self, link: socket.socket, path: str, args: list[str]) -> None:
        self.link, self.replying = link, threading.Lock()
        self.spark = SparkContext()
        self.spark.addFile(path)
        self.program = Program(Path(path).name, args, self.setting("spark.task.cpus", "1"))
        self.shuffles: dict[int, RDD[Block]] = {}
        self.checked = False

    def setting(self, name: str, default: str) -> str:
        return self.spark.getConf().get(name, default)

    def cluster(self, _: dict[str, Any]) -> dict[str, Any]:
        if not self.checked:  # this also starts Python on the executors
            self.spark.range(self.spark.defaultParallelism).foreach(self.program.check)
            self.checked = True
        host = self.setting("spark.driver.host", "")
        slots = self.spark.defaultParallelism // int(self.program.cores)
        return {"slots": slots, "host": host, "bind": self.setting("spark.driver.bindAddress", host)}

    def run(self, request: dict[str, Any]) -> dict[str, Any]:
        program, ticket, tasks, outputs = self.program, request["ticket"], request["tasks"], request["outputs"]

        sources = [self.shuffles[number] for number in request["from"]]
        received: RDD[Block] = self.spark.union(sources) if sources else self.spark.parallelize([], tasks)
        if sources and received.getNumPartitions() != tasks + 1:
            raise failure("Spark has not kept the partitions of a union")

        def task(number: int, blocks: Iterable[Block]) -> Iterable[Block]:
            return program.run(f"{ticket} {number}\n", (data for _, data in blocks)) if number < tasks else ()

        sent = received.mapPartitionsWithIndex(task)
        if not outputs:
            self.spark.runJob(sent, list, list(range(tasks)))
            return {}
        # Reading the last partition, which is empty, runs the stage and leaves its blocks for the next.
        shuffled = sent.partitionBy(outputs + 1, itself)
        self.spark.runJob(shuffled, list, [outputs])
        self.shuffles[request["id"]] = shuffled
        return {}

    def answer(self, request: dict[str, Any]) -> None:
        try:
            self.spark.setJobGroup(str(request["id"]), request["name"], interruptOnCancel=True)
            reply = self.run(request) if request["op"] == "run" else self.cluster(request)
        except Exception as error:
            marked = MARKED.search(str(error))
            reply = {"error": marked[1] if marked else "Spark: " + " ".join(str(error).split("\n")[:2])[:1000]}
        with self.replying, contextlib.suppress(OSError):
            self.link.sendall(json.dumps({"id": request["id"], **reply}).encode() + b"\n")

    def serve(self, lines: Iterable[bytes]) -> None:
        for request in map(json.loads, lines):
            if request["op"] == "cancel":
                self.spark.cancelJobGroup(str(request["id"]))
            elif request["op"] != "drop":
                InheritableThread(self.answer, args=(request,), daemon=True).start()
            elif (shuffle := self.shuffles.pop(request["id"], None)) is not None:
                shuffle.cleanShuffleDependencies()


def main() -> None:
    port, token = os.environ.pop("TARN_SPARK_LINK").split()
    with socket.create_connection(("127.0.0.1", int(port))) as link:
        link.sendall(token.encode())
        lines = link.makefile("rb")
        start = json.loads(lines.readline())
        driver = Driver(link, start["program"], start["args"])
        try:
            driver.serve(lines)
        finally:
            driver.spark.stop()


if __name__ == "__main__":
    main()
