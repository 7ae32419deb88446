// plans/gen/settings.h: a recipe that has been checked, with its defaults filled in.
#pragma once

#include "plans/gen/generate.h"

namespace planverify::plans::gen {

struct Settings {
  Algorithm algorithm{};
  Collective collective{};
  std::int32_t ranks = 0;
  Protocol protocol{};
  Format format{};
  std::int32_t instances = 1;
  std::int32_t blocks = 0;  ///< Of a kernel; otherwise 0.
  std::int32_t threads = 0;
  std::int32_t ranksPerNode = 0;
  Channels channels{};
  std::int32_t chunks = 0;  ///< Of one instance's part of the message.
  bool inRounds = false;    ///< plans/gen/rounds.h describes it.
  bool inPlace = false;
};

/// Throws std::invalid_argument if there is no such plan.
[[nodiscard]] Settings settle(const Recipe& recipe);

/// Throws std::invalid_argument if ranks of so many ops would be past the input limit.
void checkOpsOfRank(std::int64_t ops, const Settings& settings);

}  // namespace planverify::plans::gen
