// hwexec/assemble.h: turns a program at one size into code: loops unrolled, and connections made of
// counters and slots.
#pragma once

#include <vector>

#include "hwexec/code.h"
#include "plans/program.h"

namespace planverify::hwexec {

/// One call of a collective.
struct Call {
  Bytes size;
  Element element = Element::Float32;
  Operator op = Operator::Sum;
  bool bias = false;
  plans::Placement placement = plans::Placement::OutOfPlace;
  std::uint32_t parameter = 0;  ///< The root, or the stride of a send/receive.
};

/// A byte of the one allocation that each rank has.
struct Place {
  Rank rank{};
  Word offset = 0;
};

/// Code whose addresses are not yet pointers. It is the same in every process.
struct Image {
  /// An address is a space's number, above this many bits of offset within the space.
  static constexpr int kOffsetBits = 40;

  std::vector<Instruction> instructions;
  std::vector<Operand> operands;
  std::vector<BlockCode> blocks;  ///< By rank, then number. A rank has at least one.
  std::vector<Place> spaces;      ///< Where each buffer, counter and slot starts.
  Table<Rank, Word> bytesOf;
  Workload workload;
  bool usesProxy = false;
  bool hasPackets = false;

  [[nodiscard]] Place placeOf(Address address) const {
    const Place& space = spaces[address >> kOffsetBits];
    return {space.rank, space.offset + (address & ((Word{1} << kOffsetBits) - 1))};
  }
};

/// Ranks reach each other's memory if their `domains` are equal. Buffers grow to hold a faulty plan's
/// accesses past their ends. Throws Refusal.
[[nodiscard]] Image assemble(const plans::Program& program, const Call& call,
                             const Table<Rank, std::uint32_t>& domains);

}  // namespace planverify::hwexec
