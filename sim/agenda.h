// sim/agenda.h: things to do, in order of time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "sim/clock.h"

namespace planverify::sim {

/// Items of one instant come out in an arbitrary but reproducible order.
///
/// The blocks of a plan do much at the same instants, so items of one time are chained, and only the chains
/// are sorted.
template <class Item>
class Agenda {
 public:
  void add(Duration time, Item item) {
    Link link = free_;
    if (link == Link::None) {
      link = nodes_.add({item});
    } else {
      free_ = nodes_[link].next;
      nodes_[link] = {item};
    }
    Chain& tail = tailOf(time);
    if (tail.time == time) {
      nodes_[tail.link].next = link;
    } else {
      heads_.push_back({time, link});
      std::push_heap(heads_.begin(), heads_.end());
    }
    tail = {time, link};
  }

  [[nodiscard]] Duration nextTime() const { return heads_.empty() ? kNever : heads_.front().time; }
  [[nodiscard]] const Item& next() const { return nodes_[heads_.front().link].item; }

  Item take() {
    const auto [time, link] = heads_.front();
    Node& node = nodes_[link];
    heads_.front().link = node.next;
    if (node.next == Link::None) {
      if (Chain& tail = tailOf(time); tail.link == link) tail = {};
      std::pop_heap(heads_.begin(), heads_.end());
      heads_.pop_back();
    }
    node.next = free_;
    free_ = link;
    return node.item;
  }

 private:
  enum class Link : std::uint32_t { None = 0xFFFFFFFF };
  struct Node {
    Item item;
    Link next = Link::None;
  };
  /// One end of a chain.
  struct Chain {
    Duration time = kNever;
    Link link = Link::None;
    bool operator<(const Chain& other) const { return time > other.time; }
  };

  /// A cache: a time that has lost its place merely starts another chain.
  Chain& tailOf(Duration time) {
    return tails_[static_cast<std::uint64_t>(time.count()) * kGoldenRatio >> 56];
  }
  static constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

  Table<Link, Node> nodes_;
  Link free_ = Link::None;
  std::vector<Chain> heads_;  ///< A heap.
  std::array<Chain, 256> tails_;
};

}  // namespace planverify::sim
