// models/units.h: the quantities that every layer shares, and how users type and read them.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace planverify {

/// A participant of a collective, counted from 0.
enum class Rank : std::uint32_t {};

/// The position that a rank or another id stands for.
template <class Id>
[[nodiscard]] constexpr std::uint32_t indexOf(Id id) {
  return static_cast<std::uint32_t>(id);
}

template <class Id>
[[nodiscard]] constexpr Id idAt(std::size_t index) {
  return static_cast<Id>(index);
}

/// A vector that only its own kind of id can index.
template <class Id, class T>
class Table : public std::vector<T> {
 public:
  using std::vector<T>::vector;
  [[nodiscard]] T& operator[](Id id) { return std::vector<T>::operator[](indexOf(id)); }
  [[nodiscard]] const T& operator[](Id id) const { return std::vector<T>::operator[](indexOf(id)); }
  Id add(T value) {
    this->push_back(std::move(value));
    return idAt<Id>(this->size() - 1);
  }
};

struct Bytes {
  std::int64_t count = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend constexpr auto operator<=>(Bytes, Bytes) = default;
};

inline constexpr std::int64_t kKiB = 1024;
inline constexpr std::int64_t kMiB = 1024 * kKiB;
inline constexpr std::int64_t kGiB = 1024 * kMiB;

/// The largest message. With the limit on chunk numbers it keeps every byte offset within 63 bits.
inline constexpr Bytes kLargestMessage{256 * kGiB};

using Duration = std::chrono::duration<std::int64_t, std::pico>;

struct Rate {
  double bytesPerSecond = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend constexpr auto operator<=>(Rate, Rate) = default;
};

inline constexpr double kTicksPerSecond = Duration::period::den;

/// Reads `4096`, `1M`, `1.5 MiB` or `1mb`; K is 1024. Throws std::invalid_argument.
[[nodiscard]] Bytes parseBytes(std::string_view text);

/// Reads a list of sizes and doubling ranges, such as `1K,48K,1M:1G`. Throws std::invalid_argument.
[[nodiscard]] std::vector<Bytes> parseSizes(std::string_view text);

/// Reads `50 GB/s`, `400Gb/s` or `1.5 GiB/s`; G is 10^9 and a small b is a bit. Throws std::invalid_argument.
[[nodiscard]] Rate parseRate(std::string_view text);

/// Reads `820 ns`, `1.5us`, `2 ms` or `5 s`. Throws std::invalid_argument.
[[nodiscard]] Duration parseDuration(std::string_view text);

/// Exact, in the largest unit that divides the size: `48 KiB`, `1000 B`.
[[nodiscard]] std::string toString(Bytes size);

/// `48.94 GB/s`; `410 ns`, `1.88 us`. The parsers above read them back.
[[nodiscard]] std::string toString(Rate rate);
[[nodiscard]] std::string toString(Duration time);

}  // namespace planverify
