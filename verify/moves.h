// verify/moves.h: what a Move waits for and what it does to memory and FIFOs.
#pragma once

#include <optional>
#include <vector>

#include "verify/agenda.h"
#include "verify/memory.h"

namespace planverify::verify {

class Moves {
 public:
  Moves(Trace& trace, Memory& memory, Agenda& agenda);

  /// Move::unit, if every operand is aligned to it, and otherwise 0.
  [[nodiscard]] std::uint8_t unitOf(const plans::Move& move, Moment moment) const;

  /// Reports the operands that leave their buffers.
  void checkBounds(const Step& step, const plans::Move& move);

  /// What holds the step up. Its block then sleeps until that may have changed.
  [[nodiscard]] std::optional<Stall> obstacleTo(const Step& step, const plans::Move& move);

  /// After obstacleTo found none: for each polled operand, the writers of its packets.
  [[nodiscard]] const std::vector<std::vector<Sighting>>& sightings() const { return sightings_; }

  /// Adds the edges from the message that the Move receives, and from the receive that makes room for its
  /// own.
  void linkMessage(const plans::Move& move);
  void linkRoom(const plans::Move& move);

  /// The Move reads and sends at `sent`, and has stored locally and freed its slot at `done`.
  void perform(const plans::Move& move, NodeId sent, NodeId done);

  /// Reports messages that nobody has received.
  void checkFifosEmpty();

 private:
  struct Message {
    NodeId sent{};
    NodeId received = NodeId::None;
    std::vector<Piece> pieces;
  };

  struct FifoState {
    std::span<Message> slots;
    std::size_t sent = 0;
    std::size_t received = 0;
    Sleepers sleepers;
    [[nodiscard]] Message& nextToSend() { return slots[sent % slots.size()]; }
    [[nodiscard]] Message& nextToReceive() { return slots[received % slots.size()]; }
  };

  [[nodiscard]] Span payloadOf(const Step& step, const plans::Move& move) const;
  void receive(FifoState& fifo, NodeId done, Span payload, std::vector<Piece>& pieces);
  void accumulate();

  Trace& trace_;
  const plans::Program& program_;
  Memory& memory_;
  Agenda& agenda_;
  std::vector<Message> messages_;
  Table<plans::FifoId, FifoState> fifos_;
  Table<SpaceId, Sleepers> pollers_;
  std::vector<std::vector<Sighting>> sightings_;
  std::vector<Piece> sum_;
  std::vector<Piece> addend_;
  std::vector<Piece> merged_;
};

}  // namespace planverify::verify
