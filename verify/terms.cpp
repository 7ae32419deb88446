#include "verify/terms.h"

#include <algorithm>

namespace planverify::verify {

using plans::Buffer;

Terms::Terms(std::size_t ranks) : ranks_(ranks), terms_(1) {
  for (std::size_t index = 0; index < ranks; ++index) {
    const auto rank = idAt<Rank>(index);
    terms_.push_back({.kind = TermKind::Input, .pure = true, .rank = rank});
    for (const Buffer buffer : {Buffer::Input, Buffer::Output, Buffer::Scratch})
      terms_.push_back({.kind = TermKind::Undefined, .rank = rank, .buffer = buffer});
  }
}

Value Terms::add(const Value& left, const Value& right) {
  if (left.packets || right.packets) return {kGarbled};
  constexpr std::uint32_t kMostLeaves = 1U << 30;
  const bool aligned = left.shift == right.shift;
  const Term sum{.kind = TermKind::Sum,
                 .pure = aligned && terms_[left.term].pure && terms_[right.term].pure,
                 .leaves = std::min(terms_[left.term].leaves + terms_[right.term].leaves, kMostLeaves),
                 .left = left.term,
                 .right = right.term,
                 .skew = right.shift - left.shift};
  if (!aligned) return {terms_.add(sum), false, left.shift};
  const auto [low, high] = std::minmax(left.term, right.term);
  const auto [place, isNew] = sums_.try_emplace(std::uint64_t{indexOf(low)} << 32 | indexOf(high));
  if (isNew) place->second = terms_.add(sum);
  return {place->second, false, left.shift};
}

bool Terms::sumsAllRanks(TermId id) {
  if (!terms_[id].pure || terms_[id].leaves != ranks_) return false;
  const auto [place, isNew] = sumsAll_.try_emplace(id, true);
  if (isNew) {
    std::vector<bool> present(ranks_);
    for (const Value& leaf : leavesOf({id}, ranks_)) present[indexOf(terms_[leaf.term].rank)] = true;
    place->second = std::ranges::count(present, true) == std::ssize(present);
  }
  return place->second;
}

std::vector<Value> Terms::leavesOf(const Value& value, std::size_t limit) const {
  std::vector<Value> leaves;
  for (std::vector<Value> open{value}; !open.empty() && leaves.size() < limit;) {
    const Value next = open.back();
    open.pop_back();
    const Term& term = terms_[next.term];
    if (term.kind != TermKind::Sum) {
      leaves.push_back(next);
      continue;
    }
    open.push_back({term.right, false, next.shift + term.skew});
    open.push_back({term.left, false, next.shift});
  }
  return leaves;
}

}  // namespace planverify::verify
