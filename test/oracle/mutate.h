// test/oracle/mutate.h: makes one small change to a plan, of the kind that a plan's author gets wrong.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace planverify::oracle {

enum class Mutation {
  Drop,    ///< Removes an op, or a signal together with its wait.
  Swap,    ///< Exchanges neighbouring ops, or an op's source and target.
  Shift,   ///< Moves an offset, count, channel, slice or dependency by one.
  Weaken,  ///< Keeps an op but takes away some of its ordering or effect.
};

/// Returns a plan that still loads and may still be correct, or nothing if `kind` applies nowhere.
/// The text is written afresh: tables are rebuilt, and first-generation JSON gets the spelling of v0.7.0.
/// Throws a std::exception for a malformed plan, or a JSON plan of an unknown collective.
[[nodiscard]] std::optional<std::string> mutate(const std::string& planText, Mutation kind,
                                                std::uint64_t seed);

}  // namespace planverify::oracle
