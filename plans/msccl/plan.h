// plans/msccl/plan.h: an MSCCL XML plan, with ranks and blocks in the order of their ids.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plans/collective.h"
#include "plans/finding.h"

namespace planverify::plans::msccl {

struct StepType {
  const char* name;
  bool receives = false;
  bool readsSource = false;
  bool readsTarget = false;
  bool writesTarget = false;
  bool sends = false;

  [[nodiscard]] bool isNop() const { return name[0] == 'n'; }
  /// `ra`, which one runtime loads and none executes.
  [[nodiscard]] bool isUnimplemented() const { return !isNop() && !readsSource && !receives; }
  [[nodiscard]] bool isFused() const { return receives && (readsSource || sends); }
};

inline constexpr std::array<StepType, 10> kStepTypes{{
    {.name = "s", .readsSource = true, .sends = true},
    {.name = "r", .receives = true, .writesTarget = true},
    {.name = "rcs", .receives = true, .writesTarget = true, .sends = true},
    {.name = "rrs", .receives = true, .readsSource = true, .sends = true},
    {.name = "rrc", .receives = true, .readsSource = true, .writesTarget = true},
    {.name = "rrcs", .receives = true, .readsSource = true, .writesTarget = true, .sends = true},
    {.name = "cpy", .readsSource = true, .writesTarget = true},
    {.name = "re", .readsSource = true, .readsTarget = true, .writesTarget = true},
    {.name = "nop"},
    {.name = "ra"},
}};

struct Chunk {
  Buffer buffer = Buffer::Input;
  std::int32_t index = 0;
  friend bool operator==(const Chunk&, const Chunk&) = default;
};

struct Step {
  const StepType* type = nullptr;
  Offset offset{};
  std::int32_t number = 0;  ///< The `s` attribute, which orders nothing.
  Chunk source;
  Chunk target;
  std::int32_t count = 0;
  std::int32_t waitBlock = -1;
  std::int32_t waitStep = -1;
  bool publishes = false;
};

struct ThreadBlock {
  Site site;
  std::optional<Rank> sendsTo;
  std::optional<Rank> receivesFrom;
  std::int32_t channel = 0;
  std::vector<Step> steps;

  [[nodiscard]] Site siteOf(const Step& step) const {
    return {step.offset, site.rank,      site.block, static_cast<std::int32_t>(&step - steps.data()),
            -1,          step.type->name};
  }
};

struct Gpu {
  Site site;
  std::array<std::int64_t, 3> chunks{};  ///< By Buffer.
  std::vector<ThreadBlock> blocks;
  std::optional<Site> copyElement;
};

struct Plan {
  Site site;
  std::optional<std::string> name;
  std::string collective;
  Protocol protocol = Protocol::Simple;
  std::int64_t channels = 0;
  std::int64_t chunksPerLoop = 0;
  bool inPlace = false;
  std::optional<bool> outOfPlace;
  std::optional<Bytes> minBytes;
  std::optional<Bytes> maxBytes;
  std::int64_t threads = 0;
  Table<Rank, Gpu> gpus;
};

}  // namespace planverify::plans::msccl
