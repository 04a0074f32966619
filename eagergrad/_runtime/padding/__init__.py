"""Let calls whose sizes keep changing share one program, compiled for sizes that are rounded up.

1. `outline` splits a call's jaxpr into a skeleton, and the sizes and numbers that fill it in.
2. `families` compares calls of one skeleton, and finds the sizes that keep changing.
3. `program` is the call that they share. It evaluates the skeleton on padded arrays, by the table of `rules`, and
   takes the true sizes as numbers. It enters the queue like any other call, and so fuses with its neighbours.
4. Its results stay padded until something needs the exact array (`resizing`).

The pad follows the true elements along each dim, and may hold anything. A rule that would read it masks it first.
What is guessed in step 2 only decides how often a program is shared, and never what it computes.
"""

from eagergrad._runtime.padding.route import choose_route

__all__ = ["choose_route"]
