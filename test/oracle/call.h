// test/oracle/call.h: the caller's side of a collective: its buffers, and the result it expects.
#pragma once

#include <string>
#include <vector>

#include "test/oracle/text.h"

namespace planverify::oracle {

enum class Collective {
  AllReduce,
  AllGather,
  ReduceScatter,
  AllToAll,
  Broadcast,
  Reduce,
  Gather,
  Scatter,
  SendRecv
};

[[nodiscard]] Collective collectiveNamed(const std::string& name);
[[nodiscard]] const char* nameOf(Collective collective);

/// One element of a rank's buffer.
struct Element {
  int rank = 0;
  Buffer buffer = Buffer::Input;
  int index = 0;

  bool operator==(const Element&) const = default;
};

/// Sizes count elements, which may be words, chunks or anything else that divides every share.
struct Call {
  Collective collective = Collective::AllReduce;
  int ranks = 0;
  bool inPlace = false;
  int elements = 0;  ///< In the larger of input and output.

  /// Whether the buffers are made of one share for each rank.
  [[nodiscard]] bool hasShares() const;
  [[nodiscard]] int size(Buffer buffer) const;

  /// The input and output of all ranks lie in cells 0 to `cellsPerRank() * ranks`; aliases share a cell.
  [[nodiscard]] int cellsPerRank() const;
  [[nodiscard]] int cellOf(const Element& element) const;

  /// The roots, or strides, that the plan may have been written for. Never empty.
  [[nodiscard]] std::vector<int> variants() const;

  /// The inputs whose sum an output element must hold; none if it may hold anything.
  [[nodiscard]] std::vector<Element> termsOf(const Element& output, int variant) const;
};

}  // namespace planverify::oracle
