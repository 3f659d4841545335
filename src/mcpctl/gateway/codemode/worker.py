"""The child that runs one program. It speaks JSON lines, and imports nothing of mcpctl, to start fast."""

import json
import sys
import time


def main() -> None:
    setup = json.loads(sys.stdin.readline())
    sys.path[:] = setup["path"]
    import quickjs

    context = quickjs.Context()
    exchange = context.eval(setup["prelude"])
    # This process uses no CPU while it waits, so its own clock counts JavaScript alone.
    deadline = time.process_time() + setup["cpu"]

    def limit_next_step() -> None:
        # QuickJS restarts its time limit at every step, so give it only the time that is left.
        if (left := deadline - time.process_time()) <= 0:
            raise TimeoutError
        context.set_time_limit(left)

    def send_to_program(message: str) -> None:
        limit_next_step()
        if queued := exchange(message):
            sys.stdout.buffer.write(queued.encode() + b"\n")

    try:
        # Each message follows a line with the memory limit that holds from then on.
        for heap in sys.stdin:
            context.set_memory_limit(int(heap))
            send_to_program(sys.stdin.readline())
            while context.execute_pending_job():
                limit_next_step()
            send_to_program("{}")
            sys.stdout.buffer.write(b'{"idle": true}\n')
            sys.stdout.buffer.flush()
    except (TimeoutError, quickjs.JSException) as error:
        text = str(error).partition("\n")[0]
        # On Windows, QuickJS counts wall time, and so interrupts a little before this process's clock would.
        spent = time.process_time() >= deadline or text == "InternalError: interrupted"
        print(
            json.dumps({"spent": True} if spent else {"error": "out of memory" if text == "null" else text})
        )


if __name__ == "__main__":
    main()
