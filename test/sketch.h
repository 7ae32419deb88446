// test/sketch.h: a line of text that stands for a whole small plan, so that a test shows its plan in place.
#pragma once

#include <string>
#include <string_view>

namespace planverify::test {

/// A sketch is `HEADER: BODY`, and gives MSCCL++ JSON or MSCCL XML.
///
/// The header names the collective, and then any of: `g1` or `xml` (the default is the second generation),
/// `inplace`, `ll`, `double`, `reuse`, `ranks=2`, `chunks=1` (of the message), `scratch=0`, `threads=1024`,
/// `align=16`, `sems=0,1`, `min=N`, `max=N`.
///
/// In the body `||` parts ranks (one body serves all), `|` blocks and `;` ops. An op is its name, as the
/// second generation spells it, and then any of:
///   `i0 s1:2 -> o0`  sources and targets: buffer, first chunk, count. Chunk `r` is the rank, `p` the next
///   one
///   `>s0`, `*i0`     on the next rank; on all ranks, through the switch
///   `port`, `#1`     through a port channel; the channel's number
///   `1/4`            a slice
///   `0 2`            a barrier's id and blocks, semaphores, or a pipeline's unit; `end` closes the pipeline
///   `after=0.1`, `publish`   in XML
/// `sync` is `nop; signal; wait; nop`. `[good~bad]` is the one or the other.
[[nodiscard]] std::string sketch(std::string_view text, bool bad = false);

}  // namespace planverify::test
