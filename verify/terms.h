// verify/terms.h: what a range of memory holds, as an exact sum of ranges of the inputs.
#pragma once

#include <unordered_map>
#include <vector>

#include "verify/layout.h"

namespace planverify::verify {

enum class TermId : std::uint32_t {};

enum class TermKind : std::uint8_t {
  Input,      ///< A rank's input, as the caller passed it.
  Undefined,  ///< Memory that this launch has not written.
  Garbled,    ///< Packet flags taken for data, or a message of the wrong length.
  Sum,
};

/// A function from byte positions to data. A Sum's is left(p) + right(p + skew).
struct Term {
  TermKind kind = TermKind::Garbled;
  bool pure = false;         ///< Only inputs, all at one position, as every collective demands.
  std::uint32_t leaves = 1;  ///< Saturates.
  Rank rank{};
  plans::Buffer buffer{};
  TermId left{};
  TermId right{};
  Affine skew;
};

/// Byte b holds the term at position b + shift; as packets, at (b + shift) / 2.
struct Value {
  TermId term{};
  bool packets = false;
  Affine shift;
  friend bool operator==(const Value&, const Value&) = default;
};

/// Part of a range: it starts where the piece before it ends.
struct Piece {
  Affine end;
  Value value;
};

/// Pure sums get equal ids exactly if they add in the same order, up to swapping the two sides of a `+`.
class Terms {
 public:
  static constexpr TermId kGarbled{0};

  explicit Terms(std::size_t ranks);

  [[nodiscard]] static TermId input(Rank rank) { return leaf(rank, 0); }
  [[nodiscard]] static TermId undefined(Rank rank, plans::Buffer buffer) {
    return leaf(rank, 1 + indexOf(buffer));
  }

  [[nodiscard]] Value add(const Value& left, const Value& right);

  /// Whether the term is pure and has every rank's input exactly once.
  [[nodiscard]] bool sumsAllRanks(TermId id);

  /// The leaves with their shifts, from left to right; at most `limit` of them.
  [[nodiscard]] std::vector<Value> leavesOf(const Value& value, std::size_t limit) const;

  [[nodiscard]] const Term& operator[](TermId id) const { return terms_[id]; }

 private:
  static constexpr std::uint32_t kLeavesPerRank = 4;
  [[nodiscard]] static TermId leaf(Rank rank, std::uint32_t which) {
    return idAt<TermId>(1 + indexOf(rank) * kLeavesPerRank + which);
  }

  std::size_t ranks_;
  Table<TermId, Term> terms_;
  std::unordered_map<std::uint64_t, TermId> sums_;
  std::unordered_map<TermId, bool> sumsAll_;
};

}  // namespace planverify::verify
