"""The process that runs jobs: it takes requests on standard input, and answers on standard output."""

import contextlib
import gc
import os
import pickle
import pkgutil
import signal
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import BinaryIO, NoReturn

from layerplan.formulations.messages import Line, Message, Request

Requests = SimpleQueue[tuple[Request, Event]]


def _listen(pipe: BinaryIO, requests: Requests) -> None:
    """Anything but a request means stop. The end of input means that our parent has gone."""
    stop = Event()
    try:
        while True:
            if isinstance(request := pickle.load(pipe), Request):
                stop = Event()
                requests.put((request, stop))
            else:
                stop.set()
    finally:
        with contextlib.suppress(OSError):
            os.killpg(os.getpid(), signal.SIGKILL)  # this process, and any that a job started
        os._exit(0)


def _serve(requests: Requests, answers: BinaryIO) -> NoReturn:
    sending = Lock()

    def send(message: Message) -> None:
        with sending:
            answers.write(pickle.dumps(message))
            answers.flush()

    while True:
        request, stop = requests.get()
        try:
            function = pkgutil.resolve_name(request.function)
            send(Message("done", function(Line(send, stop, request.deadline), *request.arguments)))
        except BaseException as error:
            send(Message("failed", f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    gc.set_threshold(200_000)  # models are made of millions of small objects
    inbound, outbound = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever a job reads or prints must stay out of the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    queue = Requests()
    Thread(target=_listen, args=(inbound, queue), daemon=True).start()
    _serve(queue, outbound)
