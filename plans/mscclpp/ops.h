// plans/mscclpp/ops.h: the ops of MSCCL++ JSON: their names in both generations, and what their operands are.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "plans/runtime.h"

namespace planverify::plans::mscclpp {

enum class Code : std::uint8_t {
  Nop,
  Barrier,
  Signal,
  Wait,
  RelaxedSignal,
  RelaxedWait,
  Flush,
  SemAcquire,
  SemRelease,
  Pipeline,
  Copy,
  Put,
  PutSignal,
  PutSignalFlush,
  Get,
  Reduce,
  ReduceSend,
  ReadReduce,
  ReadReduceSend,
  Pack,
  Unpack,
  PutPackets,
  ForwardPackets,
  ReducePackets,
  ReduceSendPackets,
  ReduceCopyPackets,
  ReduceCopySendPackets,
  SwitchReduce,
  SwitchStore,
  SwitchStorePackets,
};

enum class Reach : std::uint8_t { Local, Remote, Multicast };

struct Role {
  Reach reach = Reach::Local;
  bool packets = false;
};

/// An operand list, a letter per entry: `l`ocal, `r`emote or `m`ulticast, in capitals for packets.
/// A final `*` stands for any number of the letter before it, or none.
class Shape {
 public:
  constexpr Shape(const char* letters = "") : letters_(letters) {}
  [[nodiscard]] bool empty() const { return letters_.empty(); }
  [[nodiscard]] bool repeats() const { return letters_.ends_with('*'); }
  [[nodiscard]] std::size_t fewest() const { return letters_.size() - (repeats() ? 2 : 0); }
  [[nodiscard]] Role at(std::size_t position) const;

 private:
  std::string_view letters_;
};

struct OpSpelling {
  const char* name = "";  ///< Empty if the generation lacks the op.
  Dialect since = Dialect::Prototype;
};

struct OpType {
  Code code;
  OpSpelling first;   ///< In the first generation.
  OpSpelling second;  ///< In the second.
  Shape sources;
  Shape targets;
  bool pairsEntries = false;  ///< Source j goes to target j; otherwise all sources are added.

  [[nodiscard]] bool movesData() const { return !sources.empty(); }
};

/// In the order of Code.
[[nodiscard]] std::span<const OpType> opTypes();

[[nodiscard]] inline const OpType& typeOf(Code code) { return opTypes()[indexOf(code)]; }

}  // namespace planverify::plans::mscclpp
