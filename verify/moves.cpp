#include "verify/moves.h"

#include <algorithm>

#include "verify/wording.h"

namespace planverify::verify {

using plans::Encoding;
using plans::Kind;
using plans::Move;
using plans::Operand;

Moves::Moves(Trace& trace, Memory& memory, Agenda& agenda)
    : trace_(trace),
      program_(trace.program),
      memory_(memory),
      agenda_(agenda),
      pollers_(trace.layout.spaceCount()) {
  std::size_t slots = 0;
  for (const plans::Fifo& fifo : program_.fifos) slots += fifo.depth;
  messages_.resize(slots);
  fifos_.reserve(program_.fifos.size());
  for (std::span<Message> free = messages_; const plans::Fifo& fifo : program_.fifos) {
    fifos_.push_back({free.first(fifo.depth)});
    free = free.subspan(fifo.depth);
  }
}

std::uint8_t Moves::unitOf(const Move& move, Moment moment) const {
  if (move.unit == 0) return 0;
  const auto operands = program_.operandsOf(move);
  const bool aligned = surelyMultiple(trace_.layout.value(move.length, moment), move.unit) &&
                       std::ranges::all_of(operands, [&](const Operand& operand) {
                         return surelyMultiple(trace_.layout.start(operand, moment),
                                               std::int64_t{move.unit} * scaleOf(operand));
                       });
  if (!aligned &&
      std::ranges::any_of(operands, [](const Operand& operand) { return scaleOf(operand) > 1; })) {
    throw GaveUp(fmt::format("at {}, a packet op's range is not a whole number of 8-byte packets",
                             toString(Bytes{trace_.layout.size().value})));
  }
  return aligned ? move.unit : 0;
}

Span Moves::payloadOf(const Step& step, const Move& move) const {
  if (step.thread == plans::Thread::All || step.unitBytes == 0)
    return {0, trace_.layout.value(move.length, step.moment)};
  return {std::int64_t{step.unit} * step.unitBytes, (std::int64_t{step.unit} + 1) * step.unitBytes};
}

void Moves::checkBounds(const Step& step, const Move& move) {
  const Affine length = trace_.layout.value(move.length, step.moment);
  const auto report = [&](std::string message, std::string note, std::string help) {
    const plans::Site& site = trace_.siteOf(step);
    addFolded(trace_.findings, {.kind = Kind::OutOfBounds,
                                .message = message,
                                .locations = {{site, std::move(note)}},
                                .help = std::move(help),
                                .seen = describe(trace_, step.moment),
                                .pattern = fmt::format("{} {}", patternOf(program_, site), message)});
  };
  if (length < 0) {
    return report("an op's length is negative, which the runtime takes for a huge one",
                  fmt::format("moves {} bytes", length.value), "raise min_message_size, or use fewer slices");
  }
  for (const Operand& operand : program_.operandsOf(move)) {
    if (operand.encoding == Encoding::Message) continue;
    const Span used = trace_.layout.region(operand, step.moment, {0, length}).bytes;
    const Span allowed = trace_.layout.buffer(operand.rank, operand.buffer).bytes;
    if (allowed.from <= used.from && used.to <= allowed.to) continue;
    const bool packetsDouble = scaleOf(operand) > 1 && program_.protocol == plans::Protocol::Simple;
    report(fmt::format("an access leaves the {} buffer", nameOf(operand.buffer)),
           fmt::format("{} is bytes {} to {} of a buffer of {}", describe(operand, trace_.siteOf(step)),
                       (used.from - allowed.from).value, (used.to - allowed.from).value,
                       toString(Bytes{(allowed.to - allowed.from).value})),
           packetsDouble ? "packets take twice the room: set \"protocol\" to \"LL\""
           : operand.buffer == plans::Buffer::Scratch ? "declare more scratch chunks, or correct the index"
                                                      : "correct the index or the count");
  }
}

std::optional<Stall> Moves::obstacleTo(const Step& step, const Move& move) {
  sightings_.clear();
  for (const Operand& operand : program_.sources(move)) {
    if (operand.encoding == Encoding::Packets) {
      const Region region = trace_.layout.region(operand, step.moment, payloadOf(step, move));
      if (const auto missing =
              memory_.missingPackets(region, step.moment.launch, sightings_.emplace_back())) {
        pollers_[region.space].add(step.block);
        return Stall{step, Obstacle::Packets, &operand, {region.space, *missing}};
      }
    } else if (operand.encoding == Encoding::Message &&
               fifos_[operand.fifo].received == fifos_[operand.fifo].sent) {
      fifos_[operand.fifo].sleepers.add(step.block);
      return Stall{step, Obstacle::NoMessage, &operand};
    }
  }
  for (const Operand& operand : program_.targets(move)) {
    if (operand.encoding != Encoding::Message) continue;
    FifoState& fifo = fifos_[operand.fifo];
    if (fifo.sent - fifo.received < fifo.slots.size()) continue;
    fifo.sleepers.add(step.block);
    return Stall{step, Obstacle::FullFifo, &operand};
  }
  return std::nullopt;
}

void Moves::linkMessage(const Move& move) {
  for (const Operand& operand : program_.sources(move)) {
    if (operand.encoding == Encoding::Message)
      trace_.graph.link(fifos_[operand.fifo].nextToReceive().sent, Strength::Publishes);
  }
}

void Moves::linkRoom(const Move& move) {
  for (const Operand& operand : program_.targets(move)) {
    if (operand.encoding == Encoding::Message)
      trace_.graph.link(fifos_[operand.fifo].nextToSend().received, Strength::Publishes);
  }
}

void Moves::perform(const Move& move, NodeId sent, NodeId done) {
  const Span payload = payloadOf(trace_.graph[sent].step, move);
  const std::uint32_t firstTarget = move.firstOperand + move.sourceCount;
  for (std::uint32_t index = move.firstOperand; index < firstTarget; ++index) {
    const Operand& operand = program_.operands[index];
    std::vector<Piece>& pieces = index == move.firstOperand ? sum_ : addend_;
    if (operand.encoding == Encoding::Message) {
      receive(fifos_[operand.fifo], done, payload, pieces);
    } else {
      memory_.read({sent, index, 0}, payload, pieces);
    }
    if (index != move.firstOperand) accumulate();
  }
  for (std::uint32_t index = firstTarget; index < firstTarget + move.targetCount; ++index) {
    const Operand& operand = program_.operands[index];
    if (operand.encoding == Encoding::Message) {
      FifoState& fifo = fifos_[operand.fifo];
      fifo.nextToSend().sent = sent;
      fifo.nextToSend().pieces = sum_;
      ++fifo.sent;
      agenda_.wake(fifo.sleepers);
    } else {
      memory_.write({done, index, 1}, payload, sum_);
      agenda_.wake(pollers_[trace_.layout.buffer(operand.rank, operand.buffer).space]);
    }
  }
}

void Moves::receive(FifoState& fifo, NodeId done, Span payload, std::vector<Piece>& pieces) {
  Message& message = fifo.nextToReceive();
  message.received = done;
  ++fifo.received;
  agenda_.wake(fifo.sleepers);
  pieces = message.pieces;
  if (pieces.back().end == payload.to) return;
  const plans::Site& site = trace_.siteOf(done);
  addFolded(
      trace_.findings,
      {.kind = Kind::WrongResult,
       .message = "a message is not as long as the step that receives it expects",
       .locations = {{site, fmt::format("expects {}", toString(Bytes{payload.to.value}))},
                     {trace_.siteOf(message.sent),
                      fmt::format("sends {}", toString(Bytes{pieces.back().end.value}))}},
       .why = "the k-th message on a connection goes to the k-th receive, and no runtime compares lengths",
       .help = "give both steps the same cnt",
       .seen = describe(trace_, {})});
  pieces = {{payload.to, {Terms::kGarbled}}};
}

void Moves::accumulate() {
  merged_.clear();
  for (std::size_t left = 0, right = 0; left < sum_.size();) {
    const Affine end = std::min(sum_[left].end, addend_[right].end);
    merged_.push_back({end, trace_.terms.add(sum_[left].value, addend_[right].value)});
    if (sum_[left].end <= end) ++left;
    if (addend_[right].end <= end) ++right;
  }
  sum_.swap(merged_);
}

void Moves::checkFifosEmpty() {
  for (std::size_t index = 0; index < fifos_.size(); ++index) {
    FifoState& state = fifos_[idAt<plans::FifoId>(index)];
    if (state.sent == state.received) continue;
    const plans::Fifo& fifo = program_.fifos[idAt<plans::FifoId>(index)];
    addFolded(trace_.findings,
              {.kind = Kind::Launch,
               .message = "a message is still unread when the launch ends",
               .locations = {{trace_.siteOf(state.nextToReceive().sent),
                              fmt::format("sends to rank {} on channel {}, which receives {} of {} messages",
                                          indexOf(fifo.receiver), fifo.channel, state.received, state.sent)}},
               .why = "the next call on this connection takes it for its own first message",
               .help = "add the missing receive, or delete the send",
               .seen = describe(trace_, {})});
  }
}

}  // namespace planverify::verify
