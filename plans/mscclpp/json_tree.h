// plans/mscclpp/json_tree.h: parsed JSON whose values know their place, so every complaint has a position.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plans/source.h"

namespace planverify::plans::mscclpp {

class JsonValue;

class JsonTree {
 public:
  /// Throws InputError on malformed JSON. The source must outlive the tree.
  explicit JsonTree(const Source& source);
  ~JsonTree();
  [[nodiscard]] JsonValue root() const;

 private:
  friend class JsonValue;
  friend class JsonList;
  struct Parser;

  enum class Type : std::uint8_t { Object, Array, String, Number, Boolean, Null };
  struct Node {
    std::string_view key;
    std::string_view text;
    double number = 0;
    Offset offset{};
    std::uint32_t end = 0;  ///< The first node after this one's descendants.
    Type type = Type::Null;
  };

  const Source& source_;
  std::unique_ptr<Parser> parser_;  ///< Owns the unescaped strings.
  std::vector<Node> nodes_;
};

class JsonList;

/// Accessors throw InputError if the value is missing, of another type or out of range.
class JsonValue {
 public:
  JsonValue(const JsonTree& tree, std::uint32_t node) : tree_(&tree), node_(node) {}

  [[nodiscard]] std::optional<JsonValue> find(std::string_view key) const;
  [[nodiscard]] JsonValue operator[](std::string_view key) const;
  [[nodiscard]] JsonList items() const;
  /// The item at a position that the list has.
  [[nodiscard]] JsonValue at(std::size_t position) const;
  /// The items under `key`, or none if it is absent.
  [[nodiscard]] JsonList itemsOf(std::string_view key) const;

  [[nodiscard]] bool isNull() const { return node().type == JsonTree::Type::Null; }
  [[nodiscard]] std::string_view string() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  /// A byte count, cut down to `ceiling`: plans write "no limit" as 2^64 - 1.
  [[nodiscard]] Bytes bytes(Bytes ceiling) const;
  /// A position in a list of `size` things that are called `what`.
  [[nodiscard]] std::uint32_t indexInto(std::size_t size, std::string_view what) const;

  [[nodiscard]] Offset offset() const { return node().offset; }
  [[noreturn]] void fail(const std::string& message) const;

 private:
  [[nodiscard]] const JsonTree::Node& node() const { return tree_->nodes_[node_]; }
  [[nodiscard]] std::string label() const;
  [[nodiscard]] double wholeNumber() const;
  void expect(JsonTree::Type type) const;

  const JsonTree* tree_;
  std::uint32_t node_;
};

class JsonList {
 public:
  struct Iterator {
    const JsonTree* tree;
    std::uint32_t node;
    JsonValue operator*() const { return {*tree, node}; }
    void operator++() { node = tree->nodes_[node].end; }
    bool operator==(const Iterator&) const = default;
  };

  JsonList(const JsonTree& tree, std::uint32_t first, std::uint32_t end)
      : first_{&tree, first}, end_{&tree, end} {}
  [[nodiscard]] Iterator begin() const { return first_; }
  [[nodiscard]] Iterator end() const { return end_; }
  [[nodiscard]] bool empty() const { return first_ == end_; }
  [[nodiscard]] std::size_t size() const;

 private:
  Iterator first_;
  Iterator end_;
};

}  // namespace planverify::plans::mscclpp
