"""A Jupyter kernel for runs. Importing torch, spaCy and the rest takes longer than most runs, so it can be reused."""

import gc
import json
import os
import re
import shutil
import sys
import tempfile
import warnings
import weakref
from ast import literal_eval
from typing import Any

import zmq
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from inasmuch.environment import existing, variables
from inasmuch.errors import WARNING

_ARGUMENTS = [
    "--log-level=CRITICAL",  # a busy kernel logs its own orderly shutdown as an error
    "--HistoryManager.hist_file=:memory:",
]


class Terminal:
    """Passes on what kernels write to stderr. Each of our warnings is shown once, and every report keeps its own."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def write(self, text: str) -> None:
        for line in text.splitlines(keepends=True):
            ours = re.search(rf"(?<!\w){WARNING}.*", line, re.DOTALL)  # it may follow a progress bar
            if ours and ours[0] in self._warned:
                line = line[: ours.start()]
            elif ours:
                self._warned.add(ours[0])
            sys.stderr.write(line)

    def flush(self) -> None:
        sys.stderr.flush()


class Kernel(KernelManager):
    """It runs this interpreter, whatever the user has registered as `python3`."""

    def __init__(self, terminal: Terminal | None = None, progress: str = "text", **environment: str) -> None:
        super().__init__(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
            context=zmq.Context.instance(),  # a manager destroys its own when it stops, and then cannot start again
        )
        if zmq.has("ipc") and os.name == "posix":  # only this user can reach them; any could reach a TCP port
            is_too_long = len(tempfile.gettempdir()) > 60  # for the path of a socket
            folder = tempfile.mkdtemp(dir="/tmp" if is_too_long else None)
            self.transport, self.ip = "ipc", f"{folder}/kernel"
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._environment = variables({"progress": progress}) | environment
        self._clients: list[Any] = []
        self.terminal = terminal or Terminal()
        self._is_killed = False
        self.inputs: list[str] = []  # the files that the last notebook recorded

    def client(self, **options: Any) -> Any:
        self._clients.append(super().client(**options))
        return self._clients[-1]

    def start(self) -> None:
        if not self.has_kernel:
            self.start_kernel(extra_arguments=_ARGUMENTS, env=self._environment | dict(os.environ))
        if self._is_killed:  # before there was a process to end
            raise RuntimeError("it was interrupted")

    def clear(self) -> None:
        """Note what the notebook read, and forget it."""
        self._hang_up()
        client = self.blocking_client()
        self._clients.append(client)
        client.start_channels()
        code = "from inasmuch._run.kernel import forget"
        reply = client.execute(code, silent=True, user_expressions={"inputs": "forget()"}, reply=True, timeout=300)
        printed = reply["content"]["user_expressions"]["inputs"]["data"]["text/plain"]
        self.inputs = json.loads(literal_eval(printed))
        self._hang_up()

    def stop(self, now: bool = True) -> None:
        self._hang_up()
        if self.has_kernel:
            self.shutdown_kernel(now=now)

    def kill(self) -> None:
        """End the process from another thread, on any system. It is not started again."""
        self._is_killed = True
        if process := getattr(self.provisioner, "process", None):
            process.kill()

    def _hang_up(self) -> None:
        while self._clients:
            self._clients.pop().stop_channels()


def forget() -> str:
    """In the kernel: undo what a shipped notebook does to its process, but for imports and the parser."""
    from IPython import get_ipython

    shell: Any = get_ipython()
    record = getattr(shell.user_ns.get("results"), "_record", None)
    sources = record.sources if record else []
    inputs = [str(path) for source in sources if (path := existing(source.name))]
    shell.reset()
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    if parsing := sys.modules.get("inasmuch.parsing"):
        parsing.available.cache_clear()
    with warnings.catch_warnings():  # a change of filters lets a warning show again
        gc.collect()  # frees the model
    return json.dumps(inputs)
