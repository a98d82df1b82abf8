"""A standalone Spark cluster on loopback: a master, and two workers that share the machine's cores."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path


class Cluster:
    def __init__(self, scratch: Path) -> None:
        spark = find_spec("pyspark")
        assert spark and spark.origin
        self.home = Path(spark.origin).parent
        os.environ.update(SPARK_HOME=str(self.home), SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        cores = max((os.cpu_count() or 2) // 2, 1)
        self.master, self.scratch = f"spark://127.0.0.1:{port}", scratch
        self.conf = {
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.cores.max": str(2 * cores),
            "spark.scheduler.minRegisteredResourcesRatio": "1",
        }
        self.daemons = [self.start("master.Master", "--port", str(port))]
        while self.daemons[0].poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        for name in ("first", "second"):
            size = ("--cores", str(cores), "--memory", "5g")
            self.daemons.append(self.start("worker.Worker", *size, "--work-dir", str(scratch / name), self.master))
        while (scratch / "cluster.log").read_text().count("Successfully registered") < 2:
            if any(daemon.poll() is not None for daemon in self.daemons):
                self.close()
                sys.exit(f"the cluster did not start:\n{(scratch / 'cluster.log').read_text()[-4000:]}")
            time.sleep(0.2)

    def start(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        command = [str(self.home / "bin" / "spark-class"), f"org.apache.spark.deploy.{name}"]
        own = {"SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false", "SPARK_LOCAL_DIRS": str(self.scratch)}
        with (self.scratch / "cluster.log").open("a") as log:
            local = ("--host", "127.0.0.1", "--webui-port", "0")
            return subprocess.Popen([*command, *local, *arguments], env=os.environ | own, stdout=log, stderr=log)

    def close(self) -> None:
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()
