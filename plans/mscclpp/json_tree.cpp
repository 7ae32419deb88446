#include "plans/mscclpp/json_tree.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <array>
#include <cmath>

#include "plans/mscclpp/json_syntax.h"

namespace planverify::plans::mscclpp {

static_assert(Source::kPadding >= simdjson::SIMDJSON_PADDING);

struct JsonTree::Parser {
  simdjson::ondemand::parser simdjson;

  static void append(JsonTree& tree, simdjson::ondemand::value value, std::string_view key, int depth) {
    using simdjson::ondemand::json_type;
    Node node{.key = key, .offset = idAt<Offset>(value.raw_json_token().data() - tree.source_.text().data())};
    if (depth > input_limits::kNesting) {
      tree.source_.fail(node.offset, fmt::format("values are nested more than {} deep, which no plan needs",
                                                 input_limits::kNesting));
    }
    const std::size_t place = tree.nodes_.size();
    tree.nodes_.emplace_back();
    switch (value.type()) {
      case json_type::object:
        node.type = Type::Object;
        for (simdjson::ondemand::field field : value.get_object()) {
          const std::string_view name = field.unescaped_key();
          append(tree, field.value(), name, depth + 1);
        }
        break;
      case json_type::array:
        node.type = Type::Array;
        for (const simdjson::ondemand::value item : value.get_array()) append(tree, item, {}, depth + 1);
        break;
      case json_type::string:
        node.type = Type::String;
        node.text = value.get_string();
        break;
      case json_type::number:
        node.type = Type::Number;
        node.number = value.get_double();
        break;
      case json_type::boolean:
        node.type = Type::Boolean;
        node.number = value.get_bool() ? 1 : 0;
        break;
      default:
        if (!value.is_null()) throw simdjson::simdjson_error(simdjson::N_ATOM_ERROR);
    }
    node.end = static_cast<std::uint32_t>(tree.nodes_.size());
    tree.nodes_[place] = node;
  }
};

JsonTree::JsonTree(const Source& source) : source_(source), parser_(std::make_unique<Parser>()) {
  const std::string_view text = source.text();
  nodes_.reserve(text.size() / 16);
  try {
    simdjson::ondemand::document document = parser_->simdjson.iterate(text, text.size() + Source::kPadding);
    Parser::append(*this, document.get_value(), {}, 1);
    if (document.current_location().error() == simdjson::SUCCESS) {
      throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
    }
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    failAtSyntaxError(source, error.what());
  }
}

JsonTree::~JsonTree() = default;

JsonValue JsonTree::root() const { return {*this, 0}; }

void JsonValue::fail(const std::string& message) const { tree_->source_.fail(offset(), message); }

std::string JsonValue::label() const { return node().key.empty() ? "this entry" : quote(node().key); }

void JsonValue::expect(JsonTree::Type type) const {
  static constexpr std::array kNames{"an object", "a list", "a string", "a number", "true or false", "null"};
  if (node().type != type) {
    fail(fmt::format("{} must be {}, not {}", label(), kNames[indexOf(type)], kNames[indexOf(node().type)]));
  }
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  expect(JsonTree::Type::Object);
  std::optional<JsonValue> last;  // The runtime's parser lets a repeated key overwrite.
  for (const JsonValue member : JsonList(*tree_, node_ + 1, node().end)) {
    if (member.node().key == key) last = member;
  }
  return last;
}

JsonValue JsonValue::operator[](std::string_view key) const {
  const std::optional<JsonValue> member = find(key);
  if (!member) fail(fmt::format("this object lacks the key \"{}\"; add it, or check its spelling", key));
  return *member;
}

JsonList JsonValue::items() const {
  expect(JsonTree::Type::Array);
  return {*tree_, node_ + 1, node().end};
}

JsonValue JsonValue::at(std::size_t position) const {
  JsonList::Iterator item = items().begin();
  for (; position > 0; --position) ++item;
  return *item;
}

JsonList JsonValue::itemsOf(std::string_view key) const {
  const std::optional<JsonValue> list = find(key);
  return list ? list->items() : JsonList(*tree_, 0, 0);
}

std::string_view JsonValue::string() const {
  expect(JsonTree::Type::String);
  return node().text;
}

bool JsonValue::boolean() const {
  expect(JsonTree::Type::Boolean);
  return node().number != 0;
}

double JsonValue::wholeNumber() const {
  expect(JsonTree::Type::Number);
  if (node().number != std::floor(node().number)) {
    fail(fmt::format("{} must be a whole number, not {}", label(), node().number));
  }
  return node().number;
}

std::int64_t JsonValue::integer(std::int64_t lowest, std::int64_t highest) const {
  const double number = wholeNumber();
  if (number < static_cast<double>(lowest) || number > static_cast<double>(highest)) {
    fail(fmt::format("{} must be from {} to {}, not {}", label(), lowest, highest, number));
  }
  return static_cast<std::int64_t>(number);
}

Bytes JsonValue::bytes(Bytes ceiling) const {
  return wholeNumber() > static_cast<double>(ceiling.count) ? ceiling : Bytes{integer(0, ceiling.count)};
}

std::uint32_t JsonValue::indexInto(std::size_t size, std::string_view what) const {
  const double number = wholeNumber();
  if (number < 0 || number >= static_cast<double>(size)) {
    fail(size == 0 ? fmt::format("{} is out of range: there are no {}; declare one", number, what)
                   : fmt::format("{} is out of range: the {} are numbered 0 to {}", number, what, size - 1));
  }
  return static_cast<std::uint32_t>(number);
}

std::size_t JsonList::size() const {
  std::size_t count = 0;
  for (Iterator item = first_; item != end_; ++item) ++count;
  return count;
}

}  // namespace planverify::plans::mscclpp
