// models/document.h: a YAML or JSON file as a tree of text that remembers its lines.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/text.h"

namespace planverify::models {

/// Its functions throw LineError.
struct Entry {
  enum class Type : std::uint8_t { Text, List, Map };

  Type type = Type::Text;
  std::size_t line = 1;
  std::string key;  ///< Of the entry, or of the list that holds it.
  std::string value;
  std::vector<Entry> children;

  [[nodiscard]] const Entry* find(std::string_view child) const;
  [[nodiscard]] const Entry& at(std::string_view child) const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const std::vector<Entry>& childrenOf(Type expected) const;
  void allowOnly(std::span<const std::string_view> keys) const;
  [[noreturn]] void fail(const std::string& message) const { throw LineError(line, message); }

  /// Gives what `read` throws this entry's line.
  template <class Read>
  decltype(auto) here(Read read) const {
    try {
      return read();
    } catch (const LineError&) {
      throw;
    } catch (const std::invalid_argument& error) {
      fail(error.what());
    }
  }
};

/// JSON is YAML too.
[[nodiscard]] Entry parseYaml(const std::string& text);

/// For the built-in files: several times as fast, and keeps no lines.
[[nodiscard]] Entry parseBuiltInJson(std::string_view text);

/// As a JSON string. Invalid UTF-8 is replaced.
[[nodiscard]] std::string jsonString(std::string_view text);

}  // namespace planverify::models
