// verify/graph.h: the events of a few launches, and the direct orders between them.
#pragma once

#include <span>
#include <vector>

#include "plans/program.h"
#include "verify/layout.h"

namespace planverify::verify {

/// Ids follow one legal schedule, so every edge leads to a higher id.
enum class NodeId : std::uint32_t { None = 0xFFFFFFFF };

/// Nodes that follow one another in publishing order: one thread's, one block's joins, one rank's boundaries.
enum class ChainId : std::uint32_t { None = 0xFFFFFFFF };

enum class Strength : std::uint8_t {
  Blocks,     ///< May hold the later node up, and proves nothing.
  Progress,   ///< The earlier node has been reached, but its stores may not be visible.
  Publishes,  ///< Everything that precedes the earlier node is visible.
};

enum class Role : std::uint8_t {
  Boundary,  ///< The caller has the buffers, before the launch that the node names.
  Join,      ///< Also a block's start and end, and the meeting of a barrier.
  Data,
  Sync,     ///< A post, a relaxed wait or a hand-over to the proxy.
  Acquire,  ///< A wait that acquires, or the return of a flush.
  Proxy,    ///< The proxy carries out a request.
  Count,    ///< A counter reaches a value.
};

inline constexpr std::uint32_t kNoPrimitive = 0xFFFFFFFF;

/// One execution of a primitive.
struct Step {
  plans::BlockId block{};
  std::uint32_t primitive = kNoPrimitive;
  Moment moment;
  std::uint32_t unit = 0;  ///< Which unit of a Move, where one thread does it.
  plans::Thread thread = plans::Thread::All;
  std::uint8_t unitBytes = 0;  ///< Move::unit if the operands are aligned to it, or else 0.
};

/// An edge into a node of many threads holds for each of them. Its accesses are over only at the next Join.
struct Node {
  Step step;
  Role role = Role::Join;
  ChainId chain = ChainId::None;
  NodeId opening = NodeId::None;  ///< The Join before it in its block.
  NodeId next = NodeId::None;  ///< Of a Join, the next one. Of data by many threads, the next before a Join.
  std::uint32_t edgesEnd = 0;
};

struct Edge {
  NodeId from;
  Strength strength;
};

class Graph {
 public:
  /// Adds an edge into the node that is added next. Ignores NodeId::None.
  void link(NodeId from, Strength strength) {
    if (from != NodeId::None) edges_.push_back({from, strength});
  }

  NodeId add(Node node) {
    node.edgesEnd = static_cast<std::uint32_t>(edges_.size());
    return nodes_.add(node);
  }

  void reserve(std::size_t nodes) {
    nodes_.reserve(nodes);
    edges_.reserve(3 * nodes);
  }

  ChainId addChain() { return idAt<ChainId>(chainCount_++); }

  [[nodiscard]] Node& operator[](NodeId id) { return nodes_[id]; }
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes_[id]; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] std::size_t chainCount() const { return chainCount_; }

  [[nodiscard]] std::span<const Edge> edgesInto(NodeId id) const {
    const std::uint32_t first = id == NodeId{0} ? 0 : nodes_[idAt<NodeId>(indexOf(id) - 1)].edgesEnd;
    return std::span(edges_).subspan(first, nodes_[id].edgesEnd - first);
  }

 private:
  Table<NodeId, Node> nodes_;
  std::vector<Edge> edges_;
  std::size_t chainCount_ = 0;
};

}  // namespace planverify::verify
