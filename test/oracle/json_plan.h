// test/oracle/json_plan.h: an MSCCL++ plan of either generation, with every id resolved.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "test/oracle/call.h"

namespace planverify::oracle {

enum class Link { None, Memory, Port, Switch };

struct Operand {
  Element first;  ///< Its index counts chunks.
  int chunks = 1;
  std::vector<int> group;  ///< The ranks of a multicast operand.

  bool operator==(const Operand&) const = default;
};

/// This rank's end of its `ordinal`-th channel to `peer`, among those of the op's link.
struct ChannelEnd {
  int peer = 0;
  int ordinal = 0;

  bool operator==(const ChannelEnd&) const = default;
};

struct JsonOp {
  std::string name;  ///< As the second generation spells it.
  Link link = Link::None;
  std::vector<Operand> sources;
  std::vector<Operand> targets;
  std::vector<ChannelEnd> channels;
  std::vector<int> semaphores;
  int slice = 0;
  int slices = 1;
  int barrierId = 0;
  int barrierBlocks = 0;
  int unitBytes = 0;
  int loopChunks = 0;
  std::vector<JsonOp> body;

  template <typename... Names>
  [[nodiscard]] bool is(const Names&... names) const {
    return ((name == std::string_view(names)) || ...);
  }

  bool operator==(const JsonOp&) const = default;

  [[nodiscard]] bool movesData() const { return !sources.empty(); }
  [[nodiscard]] bool usesChannelsOnly() const {
    return is("signal", "wait", "rlxsignal", "rlxwait", "flush");
  }
  /// Whether each target is a transfer of its own, from the source at the same place in its list.
  [[nodiscard]] bool hasEntries() const { return is("put", "pws", "pwsf", "get", "ppkt", "rppkt"); }

  [[nodiscard]] bool pollsSource(std::size_t position) const {
    if (is("repkt", "respkt", "recpkt", "recspkt")) return position > 0;
    return is("upkt", "rppkt", "gstorepkt");
  }

  [[nodiscard]] bool sourceHoldsPackets(std::size_t position) const {
    return pollsSource(position) || (link == Link::Port && is("ppkt"));
  }

  [[nodiscard]] bool packsTarget(std::size_t position) const {
    if (is("respkt", "recpkt", "recspkt")) return position > 0;
    return is("cpkt", "ppkt", "rppkt", "gstorepkt");
  }
};

struct JsonRank {
  int inputChunks = 0;
  int outputChunks = 0;
  int scratchChunks = 0;
  int chunkGroups = 1;
  std::vector<int> semaphores;  ///< Initial values.
  std::vector<std::vector<JsonOp>> blocks;

  [[nodiscard]] int chunksIn(Buffer buffer) const {
    if (buffer == Buffer::Scratch) return scratchChunks;
    return buffer == Buffer::Input ? inputChunks : outputChunks;
  }
};

struct JsonPlan {
  bool firstGeneration = false;
  Collective collective = Collective::AllReduce;
  bool inPlace = false;
  bool lowLatency = false;
  bool doubleScratch = false;
  int threads = 0;
  int alignment = 16;
  std::string
      otherKeys;  ///< Of the root, as text with a comma after each: the name, the size range and so on.
  std::vector<JsonRank> ranks;
};

/// Calls `visit(rank, ops)` for each block and each pipeline body.
template <typename Plan, typename Visit>
void forEachOpList(Plan& plan, const Visit& visit) {
  for (int rank = 0; rank < static_cast<int>(plan.ranks.size()); ++rank) {
    for (auto& ops : plan.ranks[rank].blocks) {
      visit(rank, ops);
      for (auto& op : ops) {
        if (op.is("pipeline")) visit(rank, op.body);
      }
    }
  }
}

/// Calls `visit(rank, op)` for each op, in pipelines too.
template <typename Plan, typename Visit>
void forEachOp(Plan& plan, const Visit& visit) {
  forEachOpList(plan, [&](int rank, auto& ops) {
    for (auto& op : ops) visit(rank, op);
  });
}

/// Translates an op name into, or out of, the first generation's spelling.
inline std::string respell(const std::string& name, bool toFirstGeneration) {
  static constexpr std::array<std::array<const char*, 2>, 7> kFirstAndSecond{{{"rs", "res"},
                                                                              {"rrc", "rre"},
                                                                              {"rrcs", "rres"},
                                                                              {"tpkt", "cpkt"},
                                                                              {"cpkt", "upkt"},
                                                                              {"rpkt", "repkt"},
                                                                              {"rspkt", "respkt"}}};
  for (const auto& [first, second] : kFirstAndSecond) {
    if (name == (toFirstGeneration ? second : first)) return toFirstGeneration ? first : second;
  }
  return name;
}

[[nodiscard]] JsonPlan readJsonPlan(const std::string& text);

/// Spells a first-generation plan as v0.7.0 does. There, the operands of each list must share their buffer.
[[nodiscard]] std::string writeJsonPlan(const JsonPlan& plan);

}  // namespace planverify::oracle
