// plans/gen/generate.h: writes correct plans of well-known algorithms, at any rank count.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "plans/collective.h"
#include "plans/runtime.h"

namespace planverify::plans::gen {

enum class Algorithm : std::uint8_t { Ring, AllPairs };

/// Every plan is out of place. JSON is of the second generation and uses memory channels.
struct Recipe {
  Algorithm algorithm = Algorithm::Ring;
  Collective collective =
      Collective::AllReduce;  ///< Or allgather, reduce-scatter or, for all-pairs, alltoall.
  std::int32_t ranks = 8;
  Protocol protocol = Protocol::Simple;  ///< LL128 is for XML only.
  Format format = Format::Json;
};

[[nodiscard]] std::string_view nameOf(Algorithm algorithm);

/// Hands the plan to `sink` a rank at a time. Throws std::invalid_argument, before any output, if there is no
/// such plan or it would be past the input limits.
void write(const Recipe& recipe, const std::function<void(std::string_view)>& sink);

[[nodiscard]] std::string generate(const Recipe& recipe);

/// Why only the ideal runtime holds the plan; nothing if a real one does.
[[nodiscard]] std::optional<std::string> whyOnlyIdeal(const Recipe& recipe);

}  // namespace planverify::plans::gen
