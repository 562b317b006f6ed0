"""The solver process: it takes requests on standard input, and answers on standard output."""

import gc
import os
import pickle
import pkgutil
import sys
from queue import SimpleQueue
from threading import Event, Thread
from typing import BinaryIO, NoReturn

from layerplan.formulations.messages import Message, Request


def _listen(requests: SimpleQueue[tuple[Request, Event]]) -> NoReturn:
    """Anything but a request means stop. The end of input means that our parent has gone."""
    stop = Event()
    try:
        while True:
            if isinstance(request := pickle.load(sys.stdin.buffer), Request):
                stop = Event()
                requests.put((request, stop))
            else:
                stop.set()
    finally:
        os._exit(0)


def _serve(requests: SimpleQueue[tuple[Request, Event]], answers: BinaryIO) -> NoReturn:
    from layerplan.formulations.highs import run_highs

    def send(message: Message) -> None:
        pickle.dump(message, answers)
        answers.flush()

    gc.freeze()
    while True:
        request, stop = requests.get()
        try:
            formulation = pkgutil.resolve_name(request.builder)(*request.arguments)
            send(Message("infeasible" if run_highs(formulation, request, send, stop) else "done"))
        except Exception as error:
            send(Message("failed", repr(error)))
        formulation = None
        gc.collect()


if __name__ == "__main__":
    gc.disable()  # collecting while a model is built only slows it down
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the answers
    queue: SimpleQueue[tuple[Request, Event]] = SimpleQueue()
    Thread(target=_listen, args=(queue,), daemon=True).start()
    _serve(queue, pipe)
