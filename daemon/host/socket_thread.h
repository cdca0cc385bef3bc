/* A thread that serves one socket, and that nobody waits for. */
#pragma once

/* Runs serve in a new thread. Takes over socket, and file unless it is -1: both are closed once serve has
 * returned, or at once if no thread can be started, which gives -EAGAIN. */
int socket_thread_start(const char *name, void (*serve)(int socket, int file), int socket, int file);
