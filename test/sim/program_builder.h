// test/sim/program_builder.h: writes small programs in primitives, so that tests know every step they time.
#pragma once

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "plans/program.h"

namespace planverify::sim::test {

/// Begin blocks in rank order. Each call adds one op to the latest block.
class ProgramBuilder {
 public:
  using Operands = std::vector<plans::Operand>;

  ProgramBuilder(std::size_t ranks, std::uint32_t threads) {
    program_.ranks.resize(ranks);
    program_.threadsPerBlock = threads;
    program_.sizes = plans::SizeRange::within(Bytes{1}, kLargestMessage, Bytes{16});
  }

  plans::Expr size() { return program_.exprs.variable(plans::ExprKind::Size); }
  plans::Expr trip() { return program_.exprs.variable(plans::ExprKind::Iteration); }
  plans::Expr constant(std::int64_t value) { return program_.exprs.constant(value); }

  plans::Operand plain(std::size_t rank) { return {.rank = idAt<Rank>(rank), .offset = constant(0)}; }

  plans::Operand packets(std::size_t rank, std::int64_t payloadOffset = 0) {
    return {.rank = idAt<Rank>(rank),
            .buffer = plans::Buffer::Scratch,
            .encoding = plans::Encoding::Packets,
            .offset = constant(2 * payloadOffset)};
  }

  Operands switchGroup() {
    Operands members;
    for (std::size_t rank = 0; rank < program_.ranks.size(); ++rank)
      members.emplace_back(plain(rank)).multicast = true;
    return members;
  }

  plans::CounterId channel(std::size_t from, std::size_t to, std::size_t number = 0) {
    const auto [entry, isNew] = channels_.try_emplace({from, to, number});
    if (isNew) entry->second = program_.counters.add({.poster = idAt<Rank>(from), .waiter = idAt<Rank>(to)});
    return entry->second;
  }

  plans::CounterId semaphore(std::size_t rank, std::int64_t initial) {
    return program_.counters.add(
        {plans::CounterKind::Semaphore, idAt<Rank>(rank), idAt<Rank>(rank), 0, initial});
  }

  plans::PortId port(std::size_t from, std::size_t to) {
    return program_.ports.add({idAt<Rank>(from), idAt<Rank>(to)});
  }

  void block(std::size_t rank) {
    program_.blocks.add({idAt<Rank>(rank), program_.ranks[idAt<Rank>(rank)].blockCount++,
                         static_cast<std::uint32_t>(program_.primitives.size())});
  }

  plans::OpId op(const std::vector<plans::Primitive>& primitives) {
    const plans::OpId id = program_.ops.add({});
    for (const plans::Primitive& primitive : primitives) program_.primitives.emplace_back(primitive).op = id;
    program_.blocks.back().primitiveCount += primitives.size();
    return id;
  }

  template <class Action>
  plans::OpId op(Action action, plans::PortId via = plans::PortId::None) {
    return op(std::vector<plans::Primitive>{{.action = action, .port = via}});
  }

  plans::OpId move(plans::ExprId length, const Operands& from, const Operands& to, std::uint8_t unit = 16) {
    return op(program_.makeMove(length, from, to, unit));
  }

  void put(plans::ExprId length, plans::PortId via) {
    const plans::Port ends = program_.ports[via];
    op(program_.makeMove(length, Operands{plain(indexOf(ends.rank))}, Operands{plain(indexOf(ends.peer))}, 0),
       via);
  }

  [[nodiscard]] const plans::Program& program() const { return program_; }
  [[nodiscard]] plans::Program build() && { return std::move(program_); }

 private:
  plans::Program program_;
  std::map<std::tuple<std::size_t, std::size_t, std::size_t>, plans::CounterId> channels_;
};

}  // namespace planverify::sim::test
