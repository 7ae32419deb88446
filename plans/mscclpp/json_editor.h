// plans/mscclpp/json_editor.h: changes JSON text in the layout that it already has.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "plans/mscclpp/json_tree.h"
#include "plans/splices.h"

namespace planverify::plans::mscclpp {

/// New values come as JSON without blanks, and with no punctuation inside strings.
/// Positions in a list are those before any change.
class JsonEditor {
 public:
  /// New lists of numbers are laid out like `sampleNumbers`, where there is one.
  JsonEditor(const Source& source, JsonValue root, std::optional<JsonValue> sampleNumbers);

  void insert(JsonValue list, std::size_t position, std::string value);
  void append(JsonValue list, std::string value) { insert(list, list.items().size(), std::move(value)); }
  void remove(JsonValue list, std::size_t position);
  /// Adds the key if it is absent, at the object's start.
  void set(JsonValue object, std::string_view key, const std::string& value);

  [[nodiscard]] std::string finish();

 private:
  struct ListChange {
    JsonValue list;
    std::map<std::size_t, std::vector<std::string>> inserted;
    std::set<std::size_t> removed;
  };

  [[nodiscard]] ListChange& changeOf(JsonValue list);
  [[nodiscard]] std::size_t endOf(JsonValue value) const;
  [[nodiscard]] bool spansLines(JsonValue value) const;
  [[nodiscard]] std::string_view indentAt(std::size_t offset) const;
  [[nodiscard]] std::string laidOut(std::string_view value, std::string_view indent, bool overLines) const;
  [[nodiscard]] std::string separatorAfter(std::size_t opening) const;
  void splice(const ListChange& change);

  std::string_view text_;
  std::string newline_;
  std::string_view indentStep_;
  std::string_view blank_;  ///< After a colon, and after a comma within a line.
  bool numbersSpanLines_;
  std::map<Offset, ListChange> lists_;
  Splices splices_;
};

}  // namespace planverify::plans::mscclpp
