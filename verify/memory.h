// verify/memory.h: the contents and history of every byte range, as one schedule goes along.
#pragma once

#include <map>
#include <memory_resource>
#include <vector>

#include "verify/trace.h"

namespace planverify::verify {

/// A range of memory with one value and one last writer.
struct Content {
  Span bytes;
  Value value;
  Access writer;
};

/// A packet that a poll would return.
struct Sighting {
  NodeId writer;
  bool reused;  ///< An earlier packet of this launch lay there, which the poll could take for it.
};

/// Records in the trace each access's conflicts with the last write and with the reads since.
class Memory {
 public:
  explicit Memory(Trace& trace);

  /// The caller fills the rank's input and takes its output.
  void handToCaller(Rank rank, NodeId boundary);

  /// The first bytes of the region that hold no packet of this launch. Adds the writers of those that do.
  [[nodiscard]] std::optional<Span> missingPackets(const Region& region, int launch,
                                                   std::vector<Sighting>& seen);

  /// Pieces are in payload bytes from the start of the operand, and unpacked if it is polled.
  void read(Access access, Span payload, std::vector<Piece>& pieces);
  void write(Access access, Span payload, std::span<const Piece> pieces);

  /// Looks without accessing.
  [[nodiscard]] std::vector<Content> contents(const Region& region, int launch);

 private:
  enum class LinkId : std::uint32_t { None = 0xFFFFFFFF };

  /// Lists only grow at the front, so the halves of a cell that is cut can share them.
  struct Link {
    Access access;
    LinkId next;
  };

  struct History {
    Access writer;
    LinkId copies = LinkId::None;  ///< Later stores of the very same packet.
    LinkId readers = LinkId::None;
    bool seen = false;  ///< A poll among the readers shows that the writer's store is over.
  };

  struct Cell {
    Value value;
    History now;
    History before;  ///< What a further copy of the same packet conflicts with.
    std::int8_t launch = -1;
    bool heldPacket = false;  ///< Before this value, in the same launch.
  };

  using Space = std::pmr::map<Affine, Cell>;  ///< By first byte; a cell ends where the next begins.

  template <class Visit>
  void forEachCell(const Region& region, Visit visit);
  [[nodiscard]] static Value valueAt(const Cell& cell, SpaceId space, int launch);
  void load(Cell& cell, Access access, const Region& region);
  void store(Cell& cell, Access access, const Region& region, const Value& value);
  void overwrite(const History& history, Access access, const Region& region);
  [[nodiscard]] std::vector<Access> standInsFor(const History& history) const;
  void addConflict(Conflict conflict);
  void requireEqualColumns(const Conflict& conflict) const;

  Trace& trace_;
  bool tracksFlows_;
  std::vector<std::optional<plans::ExprId>> loopShapes_;  ///< Only where loops are collapsed.
  std::pmr::monotonic_buffer_resource arena_;
  Table<SpaceId, Space> spaces_;
  Table<LinkId, Link> links_;
};

}  // namespace planverify::verify
