// test/oracle/memory.h: holds the values of one run, and applies the memory model to each access.
#pragma once

#include <cstdint>
#include <vector>

#include "test/oracle/knowledge.h"
#include "test/oracle/script.h"

namespace planverify::oracle {

/// What a cell holds in a launch until the plan writes it. Inputs and undefined data are both such noise:
/// two different multisets of them have the same sum with a chance of about 2^-64.
[[nodiscard]] std::uint64_t noise(int cell, int launch);

constexpr int kNoAccess = -1;

/// The part of a thread that accesses memory.
struct Accessor {
  Moment now;
  Knowledge knows;
  std::uint64_t sum = 0;
  bool sumIsPacket = false;     ///< The sum is one plain load of packet bytes, so storing it forwards them.
  int lastOperand = kNoAccess;  ///< The latest read that went into the sum.
};

/// A cell's history is cut into versions: a write, any stores of the identical packet, and their readers.
/// Each access is checked against the version it reads or replaces; older ones follow by transitivity.
class Memory {
 public:
  Memory(const Script& script, Judgement& judgement);

  [[nodiscard]] bool packetArrived(const Accessor& by, const Step& poll) const;
  [[nodiscard]] bool moreStoresToCome(const Step& poll) const;

  /// A poll among several identical stores learns only what all of them share.
  void read(Accessor& by, const Step& step);
  /// Returns whether the cell already held this very packet.
  bool write(const Accessor& by, const Step& step);

  [[nodiscard]] std::uint64_t valueOf(int cell, int launch) const;

 private:
  static constexpr int kAnyOfVersion = -2;

  struct Access {
    Moment when;
    const Step* step;
    int earlier;             ///< The previous access to the cell.
    int version;             ///< The write that began its version.
    int operand;             ///< The previous read in the same sum.
    int origin = kNoAccess;  ///< For a read, the write it saw, or `kAnyOfVersion`.
    std::uint64_t value = 0;
    int packet = kNoAccess;  ///< For a write of a packet, where `packetStores_` has the writer's knowledge.

    [[nodiscard]] bool writes() const {
      return step->action == Action::Store || step->action == Action::Refill;
    }
  };

  template <typename Test>
  [[nodiscard]] int findIn(int version, int newest, const Test& test) const;
  [[nodiscard]] int latestVersion(int cell) const;
  [[nodiscard]] int latestPacket(int newest, int launch) const;
  [[nodiscard]] bool overwrittenBefore(int version, const Accessor& by, const Step& step) const;
  [[nodiscard]] bool precedes(int access, const Accessor& by, const Step& step) const;
  [[nodiscard]] bool polledBefore(int version, int origin, const Accessor& by) const;
  [[nodiscard]] bool readIsComplete(int read, const Accessor& by) const;
  [[nodiscard]] bool computedFrom(int operand, int read) const;
  [[nodiscard]] bool sawValueFrom(int reader, int read) const;
  [[nodiscard]] int originOf(int version, const Accessor& by, const Step& step) const;
  void receivePacket(int version, Accessor& by, const Step& poll);
  void reportRace(int access, const Step& step);

  const Script& script_;
  Judgement& judgement_;
  std::vector<Access> accesses_;
  std::vector<int> newest_;
  std::vector<int> polls_;
  std::vector<Knowledge> packetStores_;
  std::vector<std::array<int, kLaunches>> storesToCome_;
};

}  // namespace planverify::oracle
