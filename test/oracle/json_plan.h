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

  [[nodiscard]] bool pollsSource(std::size_t position) const {
    if (is("repkt", "respkt", "recpkt", "recspkt")) return position > 0;
    return is("upkt", "rppkt", "gstorepkt");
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
};

struct JsonPlan {
  bool firstGeneration = false;
  Collective collective = Collective::AllReduce;
  bool inPlace = false;
  bool lowLatency = false;
  bool doubleScratch = false;
  int threads = 0;
  int alignment = 16;
  std::vector<JsonRank> ranks;
};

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
