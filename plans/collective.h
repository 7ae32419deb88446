// plans/collective.h: the collectives a plan can claim to implement, and the shape of their buffers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace planverify::plans {

enum class Collective : std::uint8_t {
  AllReduce,
  AllGather,
  ReduceScatter,
  AllToAll,
  Broadcast,
  Reduce,
  Gather,
  Scatter,
  SendRecv,
  Unknown,  ///< The file does not say what the result should be.
};

enum class Buffer : std::uint8_t { Input, Output, Scratch };

enum class Placement : std::uint8_t { OutOfPlace, InPlace };

enum class Protocol : std::uint8_t {
  Simple,  ///< Plain data and separate signals.
  LL,      ///< Packets of half data and half flag.
  LL128,   ///< Lines of 128 bytes, 8 of them flag.
};

/// Ignores case, `_` and `-`. Any other name is Collective::Unknown.
[[nodiscard]] Collective collectiveNamed(std::string_view name);
[[nodiscard]] std::vector<std::string_view> collectiveNames();

/// Both formats write buffers as `i`, `o` and `s`.
[[nodiscard]] std::optional<Buffer> bufferLettered(std::string_view letter);
[[nodiscard]] std::string_view letterOf(Buffer buffer);

[[nodiscard]] std::string_view nameOf(Collective collective);
[[nodiscard]] std::string_view nameOf(Buffer buffer);
[[nodiscard]] std::string_view nameOf(Protocol protocol);

/// The buffer that holds one rank's share of the message, where the other holds all of it.
/// In place, it is the rank's own part of the other buffer.
[[nodiscard]] std::optional<Buffer> shareBuffer(Collective collective);

/// Whether the message consists of one equal part per rank.
[[nodiscard]] bool splitsByRank(Collective collective);

}  // namespace planverify::plans
