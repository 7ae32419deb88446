// hwexec/elements.h: the element types and operators of RCCL's tests, as arithmetic on their bits.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "hwexec/platform.h"

namespace planverify::hwexec {

enum class Element : std::uint8_t {
  Int8,
  Uint8,
  Int32,
  Uint32,
  Int64,
  Uint64,
  Float16,
  Float32,
  Float64,
  Bfloat16,
  Float8e4m3,
  Float8e5m2,
};

/// An average is a sum, divided once the plan has run.
enum class Operator : std::uint8_t { Sum, Prod, Min, Max, Avg };

struct ElementTraits {
  int bytes = 0;
  int precision = 0;  ///< Bits of the significand, the hidden one included; 0 for an integer.
  bool isSigned = true;
};

constexpr ElementTraits traitsOf(Element element) {
  switch (element) {
    case Element::Int8: return {1};
    case Element::Uint8: return {1, 0, false};
    case Element::Int32: return {4};
    case Element::Uint32: return {4, 0, false};
    case Element::Int64: return {8};
    case Element::Uint64: return {8, 0, false};
    case Element::Float16: return {2, 11};
    case Element::Float32: return {4, 24};
    case Element::Float64: return {8, 53};
    case Element::Bfloat16: return {2, 8};
    case Element::Float8e4m3: return {1, 4};
    case Element::Float8e5m2: break;
  }
  return {1, 3};
}

/// A type that the processor has.
template <class Native, class Stored>
struct NativeCodec {
  using Bits = Stored;
  static PLANVERIFY_DEVICE Native decode(Bits bits) { return std::bit_cast<Native>(bits); }
  static PLANVERIFY_DEVICE Bits encode(Native value) { return std::bit_cast<Bits>(value); }
};

/// A float of 8 or 16 bits, computed as float32 and rounded to the nearest even. One without infinities
/// saturates.
template <class Stored, int kFraction, bool kHasInfinity = true>
struct NarrowCodec {
  using Bits = Stored;
  static constexpr int kSignAt = 8 * sizeof(Bits) - 1;
  static constexpr std::uint32_t kRebias = 127 - ((1U << (kSignAt - kFraction - 1)) - 1);
  static constexpr int kDropped = 23 - kFraction;
  static constexpr std::uint32_t kNan = (1U << kSignAt) - 1;
  static constexpr std::uint32_t kLargest = kHasInfinity ? kNan >> kFraction << kFraction : kNan - 1;
  static constexpr std::uint32_t kFloatInfinity = 0x7F800000;

  static PLANVERIFY_DEVICE float decode(Bits bits) {
    const std::uint32_t magnitude = bits & kNan;
    float value = std::bit_cast<float>(magnitude << kDropped) * std::bit_cast<float>((127 + kRebias) << 23);
    if (kHasInfinity && magnitude == kLargest) value = std::bit_cast<float>(+kFloatInfinity);
    if (magnitude > kLargest) return std::bit_cast<float>(kFloatInfinity | 0x400000);
    return bits >> kSignAt ? -value : value;
  }

  static PLANVERIFY_DEVICE Bits encode(float value) {
    const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) >> 31 << kSignAt;
    const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(value) & 0x7FFFFFFF;
    if (magnitude > kFloatInfinity) return static_cast<Bits>(kNan);
    if (magnitude < (kRebias + 1) << 23) {
      // Adding a float whose last bit is the subnormals' step does the rounding.
      const std::uint32_t magic = (kRebias + 1 + kDropped) << 23;
      const float sum = std::bit_cast<float>(magnitude) + std::bit_cast<float>(magic);
      return static_cast<Bits>(sign | (std::bit_cast<std::uint32_t>(sum) - magic));
    }
    const std::uint32_t exact = magnitude - (kRebias << 23);
    const std::uint32_t rounded = (exact + (1U << (kDropped - 1)) - 1 + (exact >> kDropped & 1)) >> kDropped;
    return static_cast<Bits>(sign | (rounded < kLargest ? rounded : +kLargest));
  }
};

template <class Visit>
PLANVERIFY_DEVICE auto withFloatCodec(Element element, Visit visit) {
  switch (element) {
    case Element::Float32: return visit(NativeCodec<float, std::uint32_t>{});
    case Element::Float64: return visit(NativeCodec<double, std::uint64_t>{});
    case Element::Float16: return visit(NarrowCodec<std::uint16_t, 10>{});
    case Element::Bfloat16: return visit(NarrowCodec<std::uint16_t, 7>{});
    case Element::Float8e4m3: return visit(NarrowCodec<std::uint8_t, 3, false>{});
    default: return visit(NarrowCodec<std::uint8_t, 2>{});
  }
}

PLANVERIFY_DEVICE double decodeFloat(Word bits, Element element) {
  return withFloatCodec(element, [=](auto codec) -> double {
    return codec.decode(static_cast<typename decltype(codec)::Bits>(bits));
  });
}

PLANVERIFY_DEVICE Word encodeFloat(double value, Element element) {
  return withFloatCodec(element, [=](auto codec) -> Word { return codec.encode(value); });
}

/// Integers wrap. A NaN survives min and max, so that a poisoned element shows.
template <class Number>
PLANVERIFY_DEVICE Number apply(Operator op, Number a, Number b) {
  using Wide = std::conditional_t<std::is_integral_v<Number>, Word, Number>;
  if (op == Operator::Min) return a <= b ? a : b < a ? b : static_cast<Number>(Wide(a) + Wide(b));
  if (op == Operator::Max) return a >= b ? a : b > a ? b : static_cast<Number>(Wide(a) + Wide(b));
  return static_cast<Number>(op == Operator::Prod ? Wide(a) * Wide(b) : Wide(a) + Wide(b));
}

/// Element by element, over the elements that two words hold.
template <class Codec>
PLANVERIFY_DEVICE Word combineAs(Operator op, Word a, Word b) {
  using Bits = typename Codec::Bits;
  Word result = 0;
  for (unsigned at = 0; at < 64; at += 8 * sizeof(Bits)) {
    const auto left = Codec::decode(static_cast<Bits>(a >> at));
    result |= Word{Codec::encode(apply(op, left, Codec::decode(static_cast<Bits>(b >> at))))} << at;
  }
  return result;
}

/// `Packed` is a Word or a Vector.
template <class Packed>
PLANVERIFY_DEVICE Packed addFloat32(Packed a, Packed b) {
  using Floats = std::array<float, sizeof(Packed) / sizeof(float)>;
  auto sums = std::bit_cast<Floats>(a);
  const auto terms = std::bit_cast<Floats>(b);
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i];
  return std::bit_cast<Packed>(sums);
}

PLANVERIFY_DEVICE_CALL Word combine(Element element, Operator op, Word a, Word b) {
  switch (element) {
    case Element::Int8: return combineAs<NativeCodec<std::int8_t, std::uint8_t>>(op, a, b);
    case Element::Uint8: return combineAs<NativeCodec<std::uint8_t, std::uint8_t>>(op, a, b);
    case Element::Int32: return combineAs<NativeCodec<std::int32_t, std::uint32_t>>(op, a, b);
    case Element::Uint32: return combineAs<NativeCodec<std::uint32_t, std::uint32_t>>(op, a, b);
    case Element::Int64: return combineAs<NativeCodec<std::int64_t, std::uint64_t>>(op, a, b);
    case Element::Uint64: return combineAs<NativeCodec<std::uint64_t, std::uint64_t>>(op, a, b);
    default: return withFloatCodec(element, [=](auto codec) { return combineAs<decltype(codec)>(op, a, b); });
  }
}

}  // namespace planverify::hwexec
