#include "plans/side_by_side.h"

#include <fmt/core.h>

#include <stdexcept>

namespace planverify::plans {
namespace {

void appendCopy(Program& all, const Program& one) {
  const auto shift = [](auto& id, const auto& table) {
    id = idAt<std::remove_reference_t<decltype(id)>>(indexOf(id) + table.size());
  };
  // An id is shifted by its table's size, so each table grows only after all that refers to it.
  for (Block block : one.blocks) {
    shift(block.rank, all.ranks);
    shift(block.firstPrimitive, all.primitives);
    all.blocks.add(block);
  }
  for (Primitive primitive : one.primitives) {
    if (primitive.port != PortId::None) shift(primitive.port, all.ports);
    if (auto* move = std::get_if<Move>(&primitive.action)) shift(move->firstOperand, all.operands);
    if (auto* post = std::get_if<Post>(&primitive.action)) shift(post->counter, all.counters);
    if (auto* wait = std::get_if<Wait>(&primitive.action)) shift(wait->counter, all.counters);
    all.primitives.push_back(primitive);
  }
  for (Operand operand : one.operands) {
    shift(operand.rank, all.ranks);
    if (operand.encoding == Encoding::Message) shift(operand.fifo, all.fifos);
    all.operands.push_back(operand);
  }
  const auto appendPairs = [&](auto& to, const auto& from, auto first, auto second) {
    for (auto item : from) {
      shift(item.*first, all.ranks);
      shift(item.*second, all.ranks);
      to.add(item);
    }
  };
  appendPairs(all.counters, one.counters, &Counter::poster, &Counter::waiter);
  appendPairs(all.ports, one.ports, &Port::rank, &Port::peer);
  appendPairs(all.fifos, one.fifos, &Fifo::sender, &Fifo::receiver);
  all.ranks.insert(all.ranks.end(), one.ranks.begin(), one.ranks.end());
}

}  // namespace

Program sideBySide(const Program& program, std::size_t copies) {
  if (std::ssize(program.ops) * static_cast<std::int64_t>(copies) > input_limits::kOps) {
    throw std::invalid_argument(fmt::format(
        "{} copies of the plan are over the limit of {} ops; time fewer groups", copies, input_limits::kOps));
  }
  Program all = program;
  for (std::size_t copy = 1; copy < copies; ++copy) appendCopy(all, program);
  return all;
}

}  // namespace planverify::plans
