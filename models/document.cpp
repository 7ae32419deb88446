#include "models/document.h"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <utility>

namespace planverify::models {
namespace {

constexpr const char* kTooDeep =
    "the file nests more than 64 deep, or its aliases repeat too much; write it out plainly";

class YamlConverter {
 public:
  /// Aliases can repeat a node without end, so the tree may hold no more entries than a few for each byte.
  explicit YamlConverter(std::size_t textBytes) : entriesLeft_(4 * textBytes + 1) {}

  Entry convert(const YAML::Node& node, Entry entry, int depth) {
    constexpr int kDeepest = 64;
    if (depth > kDeepest || entriesLeft_-- == 0) entry.fail(kTooDeep);
    if (node.IsScalar()) entry.value = node.Scalar();
    if (node.IsSequence()) entry.type = Entry::Type::List;
    if (node.IsMap()) entry.type = Entry::Type::Map;
    std::set<std::string> keys;
    for (const auto& child : node) {
      const YAML::Node start = node.IsMap() ? child.first : child;
      const Entry blank{.line = static_cast<std::size_t>(std::max(start.Mark().line, 0)) + 1,
                        .key = node.IsMap() ? start.Scalar() : entry.key};
      if (node.IsMap() && !keys.insert(blank.key).second)
        blank.fail(fmt::format("{} is given twice; keep one", inQuotes(blank.key)));
      entry.children.push_back(convert(node.IsMap() ? child.second : start, blank, depth + 1));
    }
    return entry;
  }

 private:
  std::size_t entriesLeft_;
};

/// JSON escapes a character beyond 16 bits as two halves, and YAML as one.
std::string withSurrogatesJoined(const std::string& text) {
  const auto halfAt = [&](std::size_t at, std::uint32_t lowest) -> std::optional<std::uint32_t> {
    std::uint32_t half = 0;
    if (at + 6 <= text.size() && text.compare(at, 2, "\\u") == 0)
      std::from_chars(&text[at + 2], &text[at + 6], half, 16);
    return half >= lowest && half < lowest + 0x400 ? std::optional(half - lowest) : std::nullopt;
  };
  std::string joined;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto high = halfAt(at, 0xD800);
    const auto low = high ? halfAt(at + 6, 0xDC00) : std::nullopt;
    if (!low) {
      joined += text[at];
      continue;
    }
    joined += fmt::format("\\U{:08X}", 0x10000 + (*high << 10 | *low));
    at += 11;
  }
  return joined;
}

Entry convert(const nlohmann::ordered_json& json, const std::string& key) {
  Entry entry{.key = key};
  if (json.is_primitive()) {
    entry.value = json.is_string() ? json.get<std::string>() : json.dump();
    return entry;
  }
  entry.type = json.is_array() ? Entry::Type::List : Entry::Type::Map;
  for (const auto& item : json.items())
    entry.children.push_back(convert(item.value(), json.is_array() ? key : item.key()));
  return entry;
}

std::size_t editsBetween(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= b.size(); ++i)
      diagonal =
          std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (c == b[i - 1] ? 0 : 1)}));
  }
  return row.back();
}

std::string suggestion(const std::string& typed, std::span<const std::string_view> keys) {
  const auto distance = [lower = lowerCase(typed.substr(0, 64))](std::string_view key) {
    return lower.size() > 3 && key.ends_with(lower) ? 1 : editsBetween(lower, key);
  };
  const auto nearest = std::ranges::min_element(keys, {}, distance);
  const bool isNear =
      nearest != keys.end() && distance(*nearest) <= std::max<std::size_t>(2, nearest->size() / 3);
  return isNear ? fmt::format("; did you mean {}?", inQuotes(*nearest)) : "";
}

}  // namespace

const Entry* Entry::find(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &Entry::key);
  return type != Type::Map || found == children.end() ? nullptr : &*found;
}

const Entry& Entry::at(std::string_view child) const {
  const Entry* const found = find(child);
  if (found == nullptr) fail(fmt::format("{} is missing; add it", inQuotes(child)));
  return *found;
}

const std::string& Entry::text() const {
  if (type != Type::Text) fail(fmt::format("{} takes a single value, not a list or a map", inQuotes(key)));
  return value;
}

const std::vector<Entry>& Entry::childrenOf(Type expected) const {
  if (type != expected && !(type == Type::Text && value.empty()))
    fail(fmt::format("{} takes {}", inQuotes(key), expected == Type::List ? "a list" : "names with values"));
  return children;
}

void Entry::allowOnly(std::span<const std::string_view> keys) const {
  for (const Entry& child : childrenOf(Type::Map)) {
    if (std::ranges::find(keys, child.key) == keys.end())
      child.fail(fmt::format("{} is not one of {}{}", inQuotes(child.key), fmt::join(keys, ", "),
                             suggestion(child.key, keys)));
  }
}

Entry parseYaml(const std::string& text) {
  try {
    return YamlConverter(text.size()).convert(YAML::Load(withSurrogatesJoined(text)), {}, 0);
  } catch (const YAML::DeepRecursion& error) {
    throw LineError(std::max(error.mark.line, 0) + 1, kTooDeep);
  } catch (const YAML::Exception& error) {
    const bool sawAlias =
        error.msg.find("anchor") != std::string::npos || error.msg.find("alias") != std::string::npos;
    throw LineError(std::max(error.mark.line, 0) + 1,
                    fmt::format("this is not YAML or JSON: {}{}", error.msg,
                                sawAlias ? "; put a value that starts with * in quotes" : ""));
  }
}

Entry parseBuiltInJson(std::string_view text) { return convert(nlohmann::ordered_json::parse(text), ""); }

std::string jsonString(std::string_view text) {
  return nlohmann::ordered_json(text).dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace planverify::models
