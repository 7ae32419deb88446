// hwexec/values.h: the inputs of each launch, and the outputs that the collective demands for them.
// Both are functions of the position, so that no rank needs another's memory to check its own.
#pragma once

#include <cstdint>

#include "hwexec/elements.h"

namespace planverify::hwexec {

/// Whose input an output element holds.
enum class Origin : std::uint8_t { AllRanks, RankOfPart, Root, RankAtStride, Unknown };

struct Workload {
  Element element = Element::Float32;
  Operator op = Operator::Sum;
  Origin origin = Origin::Unknown;
  bool bias = false;
  bool takesOwnShare = false;  ///< Of each input, where others take all of it.
  bool endsAtRoot = false;
  bool keepsInput = false;
  std::uint32_t ranks = 1;
  std::uint32_t parameter = 0;  ///< The root or the stride.
  std::int64_t shareElements = 1;
  Word seed = 0;
};

/// The finaliser of SplitMix64.
PLANVERIFY_DEVICE Word mix(Word bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

/// The values of one launch. The bias counts as the input of one more rank.
class Values {
 public:
  PLANVERIFY_DEVICE Values(const Workload& workload, std::uint32_t launch)
      : work_(workload),
        traits_(traitsOf(workload.element)),
        key_(mix(mix(workload.seed + 1) + launch)),
        terms_(workload.ranks + (workload.bias ? 1 : 0)),
        largestExact_(Word{1} << traits_.precision),
        epsilon_(2.0 / static_cast<double>(largestExact_)),
        // Terms are below 2, so the tolerance stays under a quarter of the smallest.
        rounds_(2.0 * terms_ * terms_ * epsilon_ <= 0.25) {}

  struct Expected {
    Word bits = 0;
    bool matches = false;
  };

  [[nodiscard]] PLANVERIFY_DEVICE Word input(std::uint32_t rank, std::int64_t index) const {
    return addsFloats() ? encodeFloat(floatInput(rank, index), work_.element)
                        : cut(integerInput(rank, index));
  }

  [[nodiscard]] PLANVERIFY_DEVICE Expected judge(Word found, std::uint32_t rank, std::int64_t index) const {
    std::uint32_t from = work_.parameter;
    if (work_.origin == Origin::RankAtStride) from = (rank + work_.ranks - work_.parameter) % work_.ranks;
    if (work_.origin == Origin::RankOfPart) {
      from = static_cast<std::uint32_t>(index / work_.shareElements);
      index %= work_.shareElements;
    }
    if (work_.takesOwnShare) index += work_.shareElements * rank;
    if (addsFloats()) return judgeFloat(found, index);
    const Word bits = work_.origin == Origin::AllRanks ? reduceIntegers(index) : input(from, index);
    return {bits, bits == found};
  }

  /// What follows the reduction: the division of an average, and then the bias.
  [[nodiscard]] PLANVERIFY_DEVICE Word finish(Word reduced, Word bias) const {
    if (work_.op == Operator::Avg) {
      reduced = addsFloats() ? encodeFloat(decodeFloat(reduced, work_.element) / work_.ranks, work_.element)
                             : divided(reduced);
    }
    return work_.bias ? combine(work_.element, work_.op, reduced, bias) : reduced;
  }

 private:
  [[nodiscard]] PLANVERIFY_DEVICE bool addsFloats() const {
    return work_.origin == Origin::AllRanks && traits_.precision > 0;
  }
  [[nodiscard]] PLANVERIFY_DEVICE int spareBits() const { return 64 - 8 * traits_.bytes; }
  [[nodiscard]] PLANVERIFY_DEVICE Word cut(Word bits) const { return bits << spareBits() >> spareBits(); }
  [[nodiscard]] PLANVERIFY_DEVICE std::int64_t withSign(Word bits) const {
    return static_cast<std::int64_t>(bits << spareBits()) >> spareBits();
  }
  [[nodiscard]] PLANVERIFY_DEVICE Word divided(Word sum) const {
    return traits_.isSigned ? static_cast<Word>(withSign(sum) / work_.ranks) : cut(sum) / work_.ranks;
  }
  [[nodiscard]] PLANVERIFY_DEVICE Word noise(std::uint32_t rank, std::int64_t index) const {
    return mix(key_ + (Word{rank} << 40) + index);
  }

  /// Factors are odd, or products would soon be 0.
  [[nodiscard]] PLANVERIFY_DEVICE Word integerInput(std::uint32_t rank, std::int64_t index) const {
    return noise(rank, index) | (work_.op == Operator::Prod ? 1 : 0);
  }

  [[nodiscard]] PLANVERIFY_DEVICE Word reduceIntegers(std::int64_t index) const {
    Word result = integerInput(0, index);
    for (std::uint32_t rank = 1; rank < terms_; ++rank) {
      if (rank == work_.ranks && work_.op == Operator::Avg) result = divided(result);
      const Word term = integerInput(rank, index);
      result = traits_.isSigned ? apply(work_.op, withSign(result), withSign(term))
                                : apply(work_.op, cut(result), cut(term));
    }
    return cut(work_.op == Operator::Avg && !work_.bias ? divided(result) : result);
  }

  /// Where rounding could hide a missing term, the terms are chosen so that no order of adding them rounds.
  [[nodiscard]] PLANVERIFY_DEVICE double floatInput(std::uint32_t rank, std::int64_t index) const {
    constexpr Word kMostScalings = 6;  // Keeps every partial product a normal float8.
    const Word bits = noise(rank, index);
    const auto sign = static_cast<double>(1 - 2 * static_cast<int>(bits >> 63));
    const auto turn = [&] { return static_cast<Word>(index + rank) % terms_; };
    if (work_.op == Operator::Prod) return sign * (turn() >= kMostScalings ? 1 : bits & 1 ? 2 : 0.5);
    const auto fraction = static_cast<double>(static_cast<std::int64_t>(bits & (largestExact_ / 2 - 1)));
    // One rank in turn stands out, or among many the extreme would always be a tie.
    if (work_.op == Operator::Min || work_.op == Operator::Max)
      return sign * (1 + fraction * epsilon_) * (turn() == 0 ? 2 : 1);
    if (rounds_) return sign * (1 + fraction * epsilon_);
    if (largestExact_ >= terms_) return sign * static_cast<double>(1 + bits % (largestExact_ / terms_));
    return turn() < largestExact_ ? sign : 0;
  }

  [[nodiscard]] PLANVERIFY_DEVICE Expected judgeFloat(Word found, std::int64_t index) const {
    const auto magnitude = [](double value) { return value < 0 ? -value : value; };
    double exact = floatInput(0, index);
    double mass = magnitude(exact);
    for (std::uint32_t rank = 1; rank < work_.ranks; ++rank) {
      const double term = floatInput(rank, index);
      exact = apply(work_.op, exact, term);
      mass += magnitude(term);
    }
    const double bias = work_.bias ? floatInput(work_.ranks, index) : 0;
    const bool adds = work_.op == Operator::Sum || work_.op == Operator::Avg;
    double tolerance = adds && rounds_ ? terms_ * epsilon_ * (mass + magnitude(bias)) : 0;
    if (work_.op == Operator::Avg) {
      constexpr double kLeastNormal = 1.0 / 64;  // Of float8e4m3.
      exact /= work_.ranks;
      tolerance = tolerance / work_.ranks + epsilon_ * (magnitude(exact) + magnitude(bias) + kLeastNormal);
    }
    if (work_.bias) exact = apply(work_.op, exact, bias);
    if (magnitude(decodeFloat(found, work_.element) - exact) <= tolerance) return {found, true};
    return {encodeFloat(exact, work_.element), false};
  }

  Workload work_;
  ElementTraits traits_;
  Word key_;
  std::uint32_t terms_;
  Word largestExact_;  ///< Floats hold every whole number up to this.
  double epsilon_;
  bool rounds_;
};

}  // namespace planverify::hwexec
