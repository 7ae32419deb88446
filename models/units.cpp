#include "models/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "models/quantity.h"
#include "models/text.h"

namespace planverify {

using models::lowerCase;

Quantity splitQuantity(std::string_view text) {
  std::string plain(text);
  // Documents and spreadsheets put these before a unit, and have two letters for micro.
  for (const auto& [fancy, simple] : {std::pair<std::string_view, char>{"\u00A0", ' '},
                                      {"\u2009", ' '},
                                      {"\u202F", ' '},
                                      {"\u00B5", 'u'},
                                      {"\u03BC", 'u'}}) {
    if (const std::size_t at = plain.find(fancy); at != std::string::npos)
      plain.replace(at, fancy.size(), 1, simple);
  }
  const std::string_view typed = models::trimmed(plain);
  Quantity quantity{NAN};
  quantity.unit.assign(std::from_chars(typed.begin(), typed.end(), quantity.number).ptr, typed.end());
  std::erase_if(quantity.unit, [](unsigned char c) { return std::isspace(c) != 0; });
  return quantity;
}

double inPicoseconds(const Quantity& time) {
  static constexpr std::array<std::pair<std::string_view, double>, 8> kUnits{{{"ps", 1},
                                                                              {"ns", 1e3},
                                                                              {"us", 1e6},
                                                                              {"ms", 1e9},
                                                                              {"s", 1e12},
                                                                              {"sec", 1e12},
                                                                              {"min", 60e12},
                                                                              {"h", 3600e12}}};
  const auto* const unit =
      std::ranges::find(kUnits, lowerCase(time.unit), [](const auto& each) { return each.first; });
  return unit == kUnits.end() ? NAN : time.number * unit->second;
}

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
  const std::string unit = lowerCase(typed.unit);
  const auto consider = [&](const std::string& prefix, double factor) {
    if (!unit.starts_with(prefix)) return;
    const std::string_view rest = std::string_view(unit).substr(prefix.size());
    if (rest == "b/s" || rest == "bps" || rest == "b/sec")
      scale = typed.unit[prefix.size()] == 'b' ? factor / 8 : factor;
    if (rest == "bit/s" || rest == "bits/s") scale = factor / 8;
  };
  consider("", 1);
  int power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    consider(prefix, std::pow(1000, ++power));
    consider(prefix + "i", std::pow(kKiB, power));
  }
  const Rate rate{typed.number * scale};
  if (!(rate.bytesPerSecond > 0)) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a rate; give a number above 0 and a unit, such as 50GB/s or 400Gb/s", text));
  }
  // Within these, sums of rates stay finite, and toString loses none.
  if (rate.bytesPerSecond < 1 || rate.bytesPerSecond > 1e20)
    throw std::invalid_argument(
        fmt::format("'{}' is outside the limits of a rate, 1 B/s and 1e20 B/s", text));
  return rate;
}

Duration parseDuration(std::string_view text) {
  const double ticks = inPicoseconds(splitQuantity(text));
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
