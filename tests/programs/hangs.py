"""Like `hangs stuck wait`: after a line of input, starts a thread for each way of waiting."""

import queue
import socket
import sys
import threading

held = threading.Lock()


def take_lock():
    held.acquire()


def await_work():
    queue.Queue().get()


def await_client():
    socket.create_server(("127.0.0.1", 0)).accept()


def await_thread():
    threads[0].join()


held.acquire()
threads = [threading.Thread(target=role, daemon=True) for role in (take_lock, await_work, await_client, await_thread)]
sys.stdin.readline()
for thread in threads:
    thread.start()
print("started", flush=True)
sys.stdin.read()
