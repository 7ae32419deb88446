// test/oracle/xml_plan.h: an MSCCL XML plan, attribute for attribute.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "test/oracle/text.h"

namespace planverify::oracle {

constexpr int kMostChunksInStep = 71;

struct XmlStep {
  std::string type;
  Buffer sourceBuffer = Buffer::Input;
  int source = -1;
  Buffer targetBuffer = Buffer::Output;
  int target = -1;
  int chunks = 0;
  int awaitedBlock = -1;
  int awaitedStep = -1;
  bool publishes = false;

  [[nodiscard]] bool isNop() const { return type == "nop"; }
  [[nodiscard]] bool receives() const { return type.starts_with('r') && type != "re"; }
  [[nodiscard]] bool sends() const { return type.ends_with('s'); }
  [[nodiscard]] bool readsSource() const { return !isNop() && type != "r" && type != "rcs"; }
  [[nodiscard]] bool writesTarget() const { return !isNop() && type != "s" && type != "rrs"; }

  bool operator==(const XmlStep&) const = default;
};

struct XmlBlock {
  int sendPeer = -1;
  int receivePeer = -1;
  int channel = 0;
  std::vector<XmlStep> steps;
};

struct XmlRank {
  int inputChunks = 0;
  int outputChunks = 0;
  int scratchChunks = 0;
  std::vector<XmlBlock> blocks;  ///< By id.

  [[nodiscard]] int chunksIn(Buffer buffer) const {
    if (buffer == Buffer::Scratch) return scratchChunks;
    return buffer == Buffer::Input ? inputChunks : outputChunks;
  }
};

struct XmlPlan {
  std::string collective;
  std::string protocol;
  int channels = 1;
  int chunks = 0;
  bool inPlace = false;
  bool outOfPlace = false;
  std::string otherAttributes;  ///< Of the root, as text: the name, the size range and so on.
  std::vector<XmlRank> ranks;   ///< By id.

  /// The bytes that one message can carry.
  [[nodiscard]] std::int64_t messageBytes() const;
  [[nodiscard]] int chunksPerMessage(std::int64_t chunkBytes) const;
  /// The messages that a connection can hold.
  [[nodiscard]] int fifoDepth() const { return protocol == "Simple" ? 2 : 8; }
};

[[nodiscard]] XmlPlan readXmlPlan(const std::string& text);
[[nodiscard]] std::string writeXmlPlan(const XmlPlan& plan);

}  // namespace planverify::oracle
