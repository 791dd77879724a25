"""Runs Python on many cores, in the same way on every system.

A *task* is a function without arguments. A *worker* is a thread that takes one task after another. Since threads share
the GIL, a worker may have a *helper*: a Python process of its own, to which it passes its tasks. The process that
started a helper is its *parent*.

    parent                                      helpers
    worker 0: runs its tasks itself
    worker 1: ------ a pickled task ------->    runs it
              <----- its result ------------
              <----- a task for the parent -    such as to send something that all tasks share

Helpers are new processes and not forks, since Windows has no fork, and a fork is unsafe in a program that has threads.
Nor are they those of `multiprocessing`, which would run the user's main script again.
"""
