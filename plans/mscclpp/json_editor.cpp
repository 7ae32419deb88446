#include "plans/mscclpp/json_editor.h"

#include <fmt/format.h>

namespace planverify::plans::mscclpp {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

}  // namespace

JsonEditor::JsonEditor(const Source& source, JsonValue root, std::optional<JsonValue> sampleNumbers)
    : text_(source.text()),
      newline_(text_.substr(0, text_.find('\n')).ends_with('\r') ? "\r\n" : "\n"),
      indentStep_(indentAt(indexOf(root["gpus"].offset()))),
      blank_(blanksBefore(text_, indexOf(root["gpus"].offset())).empty() ? "" : " "),
      numbersSpanLines_(sampleNumbers && spansLines(*sampleNumbers)) {}

JsonEditor::ListChange& JsonEditor::changeOf(JsonValue list) {
  return lists_.try_emplace(list.offset(), ListChange{list}).first->second;
}

void JsonEditor::insert(JsonValue list, std::size_t position, std::string value) {
  changeOf(list).inserted[position].push_back(std::move(value));
}

void JsonEditor::remove(JsonValue list, std::size_t position) { changeOf(list).removed.insert(position); }

void JsonEditor::set(JsonValue object, std::string_view key, const std::string& value) {
  const std::size_t opening = indexOf(object.offset());
  const std::size_t firstKey = text_.find_first_not_of(kBlanks, opening + 1);
  const std::string text = laidOut(value, indentAt(firstKey), numbersSpanLines_);
  if (const std::optional<JsonValue> old = object.find(key)) {
    splices_.replace(indexOf(old->offset()), endOf(*old), text);
  } else {
    splices_.replace(firstKey, firstKey,
                     fmt::format("\"{}\":{}{}{}", key, blank_, text, separatorAfter(opening)));
  }
}

std::string JsonEditor::finish() {
  for (const auto& [offset, change] : lists_) splice(change);
  return splices_.appliedTo(text_);
}

// The text is known to be well formed.
std::size_t JsonEditor::endOf(JsonValue value) const {
  std::size_t at = indexOf(value.offset());
  if (text_[at] != '"' && text_[at] != '[' && text_[at] != '{') return text_.find_first_of(",]} \t\r\n", at);
  int depth = 0;
  do {
    const char c = text_[at++];
    depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (c != '"') continue;
    while (text_[at] != '"') at += text_[at] == '\\' ? 2 : 1;
    ++at;
  } while (depth > 0);
  return at;
}

bool JsonEditor::spansLines(JsonValue value) const {
  return text_.substr(0, endOf(value)).find('\n', indexOf(value.offset())) != std::string_view::npos;
}

std::string_view JsonEditor::indentAt(std::size_t offset) const {
  // Bounded, or a file of one line would be searched to its start for each change.
  constexpr std::size_t kLongestLine = 1000;
  const std::size_t from = offset - std::min(offset, kLongestLine);
  const std::size_t lineBreak = text_.substr(from, offset - from).rfind('\n');
  if (lineBreak == std::string_view::npos) return {};
  const std::size_t begin = from + lineBreak + 1;
  return text_.substr(begin, text_.find_first_not_of(" \t", begin) - begin);
}

std::string JsonEditor::laidOut(std::string_view value, std::string_view indent, bool overLines) const {
  std::string text;
  std::vector<bool> broken;  // For each open bracket, whether its items get a line each.
  const auto breakLine = [&] {
    text.append(newline_).append(indent);
    for (std::size_t i = 0; i < broken.size(); ++i) text += indentStep_;
  };
  for (std::size_t at = 0; at < value.size(); ++at) {
    const char c = value[at];
    if (c == ']' || c == '}') {
      const bool wasBroken = broken.back();
      broken.pop_back();
      if (wasBroken) breakLine();
    }
    text += c;
    if (c == '[' || c == '{') {
      broken.push_back(overLines && value[at + 1] != ']' &&
                       (c == '{' || value[at + 1] == '{' || numbersSpanLines_));
    }
    if ((c == '[' || c == '{' || c == ',') && broken.back()) {
      breakLine();
    } else if (c == ',' || c == ':') {
      text += blank_;
    }
  }
  return text;
}

std::string JsonEditor::separatorAfter(std::size_t opening) const {
  const std::string_view lead = blanksBefore(text_, text_.find_first_not_of(kBlanks, opening + 1));
  return fmt::format(",{}", lead.find('\n') == std::string_view::npos ? blank_ : lead);
}

void JsonEditor::splice(const ListChange& change) {
  const std::size_t opening = indexOf(change.list.offset());
  std::vector<JsonValue> items;
  for (const JsonValue item : change.list.items()) items.push_back(item);
  std::vector<std::string> fresh;
  if (items.size() == change.removed.size()) {
    for (const auto& [position, values] : change.inserted)
      fresh.insert(fresh.end(), values.begin(), values.end());
    const std::string list = fmt::format("[{}]", fmt::join(fresh, ","));
    return splices_.replace(opening, endOf(change.list), laidOut(list, indentAt(opening), numbersSpanLines_));
  }

  const std::size_t first = indexOf(items.front().offset());
  const bool overLines = spansLines(items.front());
  const std::string separator = items.size() > 1
                                    ? fmt::format(",{}", blanksBefore(text_, indexOf(items[1].offset())))
                                    : separatorAfter(opening);
  // Each run of changes between two items that stay is one splice.
  std::optional<JsonValue> kept;
  bool changed = false;
  for (std::size_t i = 0; i <= items.size(); ++i) {
    if (const auto values = change.inserted.find(i); values != change.inserted.end()) {
      for (const std::string& value : values->second)
        fresh.push_back(laidOut(value, indentAt(first), overLines));
    }
    changed |= change.removed.contains(i) || !fresh.empty();
    if (change.removed.contains(i)) continue;
    if (changed) {
      if (kept) fresh.insert(fresh.begin(), "");
      if (i < items.size()) fresh.emplace_back();
      splices_.replace(kept ? endOf(*kept) : first,
                       i < items.size() ? indexOf(items[i].offset()) : endOf(items.back()),
                       fmt::format("{}", fmt::join(fresh, separator)));
    }
    if (i < items.size()) kept = items[i];
    changed = false;
    fresh.clear();
  }
}

}  // namespace planverify::plans::mscclpp
