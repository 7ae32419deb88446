#include "models/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "models/text.h"

namespace planverify {
namespace {

using models::lowerCase;

struct Quantity {
  double number;
  std::string unit;  ///< As typed, without blanks.
};

Quantity splitQuantity(std::string_view text) {
  std::string packed(text);
  std::erase_if(packed, [](unsigned char c) { return std::isspace(c) != 0; });
  double number = NAN;
  const char* const last = packed.data() + packed.size();
  const char* const unit = std::from_chars(packed.data(), last, number, std::chars_format::fixed).ptr;
  return {number, std::string(unit, last)};
}

}  // namespace

Bytes parseBytes(std::string_view text) {
  const Quantity typed = splitQuantity(text);
  const std::string unit = lowerCase(typed.unit);
  double scale = unit.empty() || unit == "b" ? 1 : NAN;
  double power = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    power *= kKiB;
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib" || unit == prefix + "i")
      scale = power;
  }
  const double count = typed.number * scale;
  if (!(count >= 1) || count != std::floor(count)) {
    throw std::invalid_argument(fmt::format(
        "'{}' is not a size; give a whole number of bytes above 0, such as 4096, 48K or 1M", text));
  }
  if (count > static_cast<double>(kLargestMessage.count)) {
    throw std::invalid_argument(
        fmt::format("'{}' is above the largest message size, {}", text, toString(kLargestMessage)));
  }
  return Bytes{static_cast<std::int64_t>(count)};
}

std::vector<Bytes> parseSizes(std::string_view text) {
  std::vector<Bytes> sizes;
  for (const std::string_view item : models::split(text, ',')) {
    const std::size_t colon = item.find(':');
    const Bytes first = parseBytes(item.substr(0, colon));
    const Bytes last = colon == std::string_view::npos ? first : parseBytes(item.substr(colon + 1));
    if (last < first) {
      throw std::invalid_argument(fmt::format("the range '{}' is empty; put the smaller size first", item));
    }
    for (Bytes size = first; size <= last; size.count *= 2) sizes.push_back(size);
  }
  return sizes;
}

Rate parseRate(std::string_view text) {
  const Quantity typed = splitQuantity(text);
  double scale = NAN;
  const auto consider = [&](const std::string& prefix, double factor) {
    if (const std::string unit = lowerCase(typed.unit); unit == prefix + "b/s" || unit == prefix + "bps")
      scale = typed.unit[prefix.size()] == 'b' ? factor / 8 : factor;
  };
  consider("", 1);
  int power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    consider(prefix, std::pow(1000, ++power));
    consider(prefix + "i", std::pow(kKiB, power));
  }
  const Rate rate{typed.number * scale};
  if (!std::isfinite(rate.bytesPerSecond) || rate.bytesPerSecond <= 0) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a rate; give a number above 0 and a unit, such as 50GB/s or 400Gb/s", text));
  }
  return rate;
}

Duration parseDuration(std::string_view text) {
  const Quantity typed = splitQuantity(text);
  double ticks = NAN;
  double scale = 1;
  for (const std::string_view unit : {"ps", "ns", "us", "ms", "s"}) {
    if (lowerCase(typed.unit) == unit || (unit == "us" && typed.unit == "µs")) ticks = typed.number * scale;
    scale *= 1000;
  }
  if (!(ticks >= 0 && ticks <= static_cast<double>(Duration(std::chrono::hours(1)).count()))) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a duration; give up to an hour, with a unit, such as 820ns or 1.5us", text));
  }
  return Duration(std::llround(ticks));
}

std::string toString(Bytes size) {
  static constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; size.count != 0 && size.count % kKiB == 0 && unit + 1 < kUnits.size(); ++unit) size.count /= kKiB;
  return fmt::format("{} {}", size.count, kUnits[unit]);
}

std::string toString(Rate rate) {
  std::string number = fmt::format("{:.9f}", rate.bytesPerSecond / 1e9);
  number.erase(number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.pop_back();
  return number + " GB/s";
}

std::string toString(Duration time) {
  const auto ticks = static_cast<double>(time.count());
  return ticks < 1e6 ? fmt::format("{} ns", ticks / 1e3) : fmt::format("{} us", ticks / 1e6);
}

}  // namespace planverify
