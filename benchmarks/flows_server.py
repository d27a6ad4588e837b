"""The work of every step in `flows.py`: ask a loopback server for the number after this one."""

import json
import socket
import threading
import time

WARM_UP = 20


class Server:
    """Notes when each request arrives, which gives the time from step to step whatever engine runs them."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.arrivals: list[float] = []
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        while True:
            connection, _ = self.listener.accept()
            with connection:
                path = connection.recv(4096).split()[1]
                self.arrivals.append(time.perf_counter())
                body = b'{"count": %d}' % (int(path[1:]) + 1)
                head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: %d"
                connection.sendall(head % len(body) + b"\r\n\r\n" + body)

    def seconds_a_step(self, steps: int) -> float:
        """The mean over the last chain, so that the database's checkpoints count."""
        return (self.arrivals[-1] - self.arrivals[-steps]) / (steps - 1)


def exchange(port: int, count: int) -> int:
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", port))
        connection.sendall(b"GET /%d HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" % count)
        return int(json.loads(connection.recv(4096).partition(b"\r\n\r\n")[2])["count"])
