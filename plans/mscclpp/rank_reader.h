// plans/mscclpp/rank_reader.h: what the readers of the two generations share.
#pragma once

#include <map>
#include <string>

#include "plans/mscclpp/json_tree.h"
#include "plans/mscclpp/plan.h"

namespace planverify::plans::mscclpp {

/// Reads one entry of `gpus`. A generation supplies its own keys and its way of numbering channels.
class RankReader {
 public:
  RankReader(Plan& plan, Rank rank) : plan_(plan), rank_(rank), self_(plan.ranks[rank]) {}
  virtual ~RankReader() = default;
  void read(JsonValue gpu);

 protected:
  virtual void readTables(JsonValue gpu) = 0;
  virtual void readBlockTables(JsonValue json, BlockPlan& block) = 0;
  virtual void readArguments(JsonValue json, const BlockPlan& block, Op& op) = 0;

  [[nodiscard]] Op readOp(JsonValue json, const BlockPlan& block, Site site);
  void readChunkCounts(JsonValue gpu, const std::array<std::string_view, 3>& keys);
  void addChannels(ChannelType type, JsonValue peers, Buffer local = {}, Buffer remote = {});
  void addSwitches(Buffer buffer, JsonValue groups);
  void readBarrier(JsonValue json, std::string_view countKey, Op& op);

  [[nodiscard]] ChannelType channelType(JsonValue json);
  [[nodiscard]] Rank rankAt(JsonValue json) const;
  [[nodiscard]] static Buffer bufferAt(JsonValue json);
  [[nodiscard]] static std::int32_t chunkAt(JsonValue json);
  [[nodiscard]] Site siteOf(JsonValue json) const;

  void needsAtLeast(Dialect dialect, std::string_view feature, const Site& site);
  void needsAtMost(Dialect dialect, std::string_view feature, const Site& site);
  void refuse(const Site& site, std::string message, std::string help);

  Plan& plan_;
  Rank rank_;
  RankPlan& self_;

 private:
  [[nodiscard]] const OpType& typeNamed(JsonValue name, const Site& site);

  std::map<std::pair<ChannelType, Rank>, std::uint32_t> channelsTo_;
};

void readFirstGenerationRank(Plan& plan, Rank rank, JsonValue gpu);
void readSecondGenerationRank(Plan& plan, Rank rank, JsonValue gpu);

}  // namespace planverify::plans::mscclpp
