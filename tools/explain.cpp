#include "tools/explain.h"

namespace planverify::tools {

std::string_view explanationOf(plans::Kind kind) {
  using enum plans::Kind;
  switch (kind) {
    case Deadlock:
      return R"(deadlock (error): some schedule of the plan never ends.

The finding shows the ops that wait for each other, or the wait that nothing releases.

Usual causes, and their mends:
- Both ranks wait before they signal. Signal first.
- The signal and the wait are on different channels. The k-th channel from a to b pairs with the k-th
  from b to a, whatever their ids; list them in the same order on both ranks.
- A packet is polled but stored to another offset, or not at all.
- XML: a FIFO holds 2 messages under Simple and 8 under LL, and a step with cnt above 1 is split into more
  messages as the size grows. Alternate sends and receives, give them separate blocks, or lower maxBytes.
- XML: the step that depid and deps name has hasdep="0". Set it to 1.
)";
    case Race:
      return R"(race (error): two accesses touch the same bytes, one of them writes, and nothing orders them.

Each thread walks its block's ops on its own. A signal or a wait is executed by one thread and orders only
that thread's accesses, so a plan can pass its tests for as long as the threads happen to keep step.

Mends:
- planverify fix PLAN -o FILE finds the cheapest of these edits, and makes them.
- Between a data op and a signal, and between a wait and a data op, put {"name": "nop"}
  (in the DSL: data_sync=SyncType.before on the signal, SyncType.after on the wait).
- Between two data ops of a block, put a nop unless both start at the same byte and both are plain or both
  use packets.
- Between blocks of a rank, use a barrier or a semaphore; in XML, depid and deps. JSON's "deps" is ignored.
- A port put reads its source at any later time. Await the peer's reply before writing there again.
)";
    case WeakOrder:
      return R"(weak-order (error): a race that would go if relaxed signals, or a packet's flag, published other stores.

rlxsignal and rlxwait show that the peer has reached the op, and a packet shows that its own payload has
arrived. Neither is a release or an acquire, so other stores may still be on their way. Such plans often pass
on today's hardware, but the memory model does not promise it.

Mends:
- planverify fix PLAN -o FILE finds the cheapest of these edits, and makes them.
- Use signal and wait, with a nop before the signal and after the wait, wherever data must be visible.
- Or accept the risk: --allow weak-order proves the plan assuming that relaxed order publishes, and says so.
)";
    case Launch:
      return R"(launch (error): the plan is unsafe at its start, at its end or into the next launch.

Ranks start and end at different times, and the caller uses the buffers right before and after a launch.

Mends:
- planverify fix PLAN -o FILE finds the cheapest of these edits, and makes them.
- Entry: exchange a signal (a relaxed one will do) before touching a peer's input or output.
- Exit: let a rank end only after its peers, and its own port transfers, are done with its buffers.
- Next launch: before writing a peer's scratch again, wait until the peer has read it, or set
  use_double_scratch_buffer for packets.
- Counters persist: give each channel and semaphore as many waits as signals.
- If the caller puts a barrier between launches, --allow launch proves the plan under that assumption.
)";
    case WrongResult:
      return R"(wrong-result (error): an output is not what the collective demands.

Each output chunk must be exactly the right inputs, each counted once. The finding says what the chunk holds
instead: an input is missing or added twice, the data is another chunk's, or it was never written. An
out-of-place plan must also leave its input as it was.

Mends:
- Follow the chunk back from the op shown, checking each index, offset and count.
- A reduction overwrites its destination; to accumulate, name the destination as a source too.
- If the file names the wrong collective, correct it or pass --collective.
)";
    case OutOfBounds:
      return R"(out-of-bounds (error): an access leaves its buffer.

The runtimes check few indices or none, so this corrupts whatever lies next to the buffer.

Mends:
- Correct the op's index or count, or raise the rank's scratch_chunks (XML: s_chunks).
- Packets take twice the room of their payload: declare "protocol": "LL", which enlarges the scratch.
- In a pipeline, make every operand as long as the loop.
)";
    case Limit:
      return R"(limit (error): the runtime's tables or the machine cannot hold the plan.

MSCCL++ holds 64 ops and 16 channels of a type per block and 8 channels per op, and overruns most of its
tables silently. The XML runtimes hold 64 or 256 steps per block. With --topology, a rank's blocks must also
be resident together, memory channels must stay among devices that map each other, and in-switch ops need a
switch that adds.

Mends:
- Split the op, or spread the work over more blocks.
- Between nodes, use port channels.
- To judge the algorithm apart from any runtime, pass --runtime ideal.
)";
    case Runtime:
      return R"(runtime (error): the runtime cannot load the plan, admits it at no size, or ignores part of it.

Plan files carry no version, and releases differ in what they read and execute. The report names the runtime
that it used, which by default is told from the file.

Mends:
- Name the runtime that you deploy with --runtime.
- Regenerate the plan with that release's DSL, or make the edit that the finding gives.
- To judge the algorithm apart from any runtime, pass --runtime ideal.
)";
    case SumOrder:
      return R"(sum-order (warning): ranks add the same inputs in different orders.

Floating-point addition is not associative, so the ranks' results can differ in their last bits, and replicas
of a model drift apart. Integer sums are not affected.

Mends:
- Let one rank sum each chunk and send the result to the others.
- Or list the sources in one order everywhere. Plain reductions add the first source first; packet
  reductions add it last.
- --deny sum-order makes this an error.
)";
    case Redundant:
      return R"(redundant (warning): the plan does something harmless that it need not do.

An example is the same packet stored twice in one slot: both stores carry the same value and flag.

Mends:
- Remove one of the ops shown, which saves its traffic.
- --deny redundant makes this an error.
)";
  }
  return {};
}

}  // namespace planverify::tools
