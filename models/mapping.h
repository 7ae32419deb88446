// models/mapping.h: which ranks form each group of a parallel layout, by TensorRT-LLM's Mapping rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "models/units.h"

namespace planverify::models {

enum class Parallelism : std::uint8_t { Tensor, Context, Pipeline, MoeTensor, MoeExpert, MoeCluster };

/// Sizes, not indices.
struct Mapping {
  std::size_t tp = 1;
  std::size_t pp = 1;
  std::size_t cp = 1;
  std::size_t moeTp = 1;
  std::size_t moeEp = 1;
  std::size_t moeCluster = 1;
  bool tensorRanksAdjacent = false;  ///< The older ordering. In the current one, context ranks are.
  std::optional<std::size_t> gpusPerNode;

  [[nodiscard]] std::size_t worldSize() const { return tp * pp * cp; }
};

using Groups = std::vector<std::vector<Rank>>;

/// Reads `tp=2,pp=2,cp=4`. Throws std::invalid_argument for a layout that TensorRT-LLM would refuse.
[[nodiscard]] Mapping parseMapping(std::string_view text);

/// `tp`, `cp`, `pp`, `moe_tp`, `moe_ep` or `moe_cluster`.
[[nodiscard]] Parallelism parseParallelism(std::string_view text);
[[nodiscard]] std::string_view nameOf(Parallelism parallelism);

/// In the order of their lowest ranks. Every rank is in exactly one.
[[nodiscard]] Groups groupsOf(const Mapping& mapping, Parallelism parallelism);

}  // namespace planverify::models
