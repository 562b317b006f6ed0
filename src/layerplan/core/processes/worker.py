"""The worker process, which runs jobs. A job here is one call of a function that the parent process names.

Requests arrive on standard input. Answers go to the pipe whose file descriptor is the script's only argument.
"""

import contextlib
import gc
import os
import pickle
import pkgutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import BinaryIO, NoReturn

from layerplan.core.processes.messages import Channel, JobRequest, Message, failure_message

RequestQueue = SimpleQueue[tuple[JobRequest, Event]]
"""The requests that wait, each with the flag that asks its job to stop."""
Send = Callable[[Message], None]


def _listen(pipe: BinaryIO, requests: RequestQueue, send: Send) -> None:
    """Queue the parent's requests, and stop the current job on anything else. Exit once the parent has gone."""
    stop = Event()
    try:
        while True:
            request = pickle.load(pipe)
            if isinstance(request, JobRequest):
                stop = Event()
                requests.put((request, stop))
            else:
                stop.set()
    except EOFError:
        pass
    except Exception as error:  # reading a request imports the types of its arguments
        send(failure_message(error))
    finally:
        with contextlib.suppress(OSError):
            os.killpg(os.getpid(), signal.SIGKILL)  # this process, and any that a job started
        os._exit(0)


def _sender(answers: BinaryIO) -> Send:
    """A function with which any thread can send a message."""
    sending = Lock()

    def send(message: Message) -> None:
        with sending:
            answers.write(pickle.dumps(message))
            answers.flush()

    return send


def _serve(requests: RequestQueue, send: Send) -> NoReturn:
    """Run each requested function in turn, and send its result or its failure."""
    while True:
        request, stop = requests.get()
        try:
            function = pkgutil.resolve_name(request.function)
            send(Message("done", function(Channel(send, stop, request.deadline), *request.arguments)))
        except BaseException as error:
            send(failure_message(error))


if __name__ == "__main__":
    own_folder = Path(__file__).resolve().parent  # Python searches it first, so it could hide a user's `jobs.py`
    sys.path[:] = [entry for entry in sys.path if entry != str(own_folder)]
    gc.set_threshold(200_000)  # collect seldom, since an exact solver's model is made of millions of small objects
    inbound = os.fdopen(os.dup(0), "rb")
    outbound = os.fdopen(int(sys.argv[1]), "wb")
    os.set_inheritable(outbound.fileno(), False)
    # A job must not read our requests, and what it prints goes to standard error.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    queue = RequestQueue()
    sender = _sender(outbound)
    Thread(target=_listen, args=(inbound, queue, sender), daemon=True).start()
    _serve(queue, sender)
