// verify/prove.h: decides whether a plan can hang, race or compute the wrong thing.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plans/finding.h"
#include "plans/plan.h"
#include "plans/program.h"

namespace planverify::verify {

enum class Verdict : std::uint8_t { Proved, Faulty, Undecided };

enum class Engine : std::uint8_t {
  Auto,  ///< The graph engine, and Z3 for what it cannot decide.
  Z3,    ///< Z3 alone, as an independent check.
};

/// What the proof needs to know of the machine that will run the plan.
struct MachineLimits {
  std::string name;
  std::size_t residentBlocks = 0;           ///< Of the plan's size, on one device.
  Table<Rank, std::size_t> mappingDomains;  ///< Ranks can map each other's memory if these are equal.
  bool hasSwitchReduction = false;
};

/// What the user lets the proof take for granted.
struct Allowances {
  bool relaxedOrderPublishes = false;   ///< `--allow weak-order`
  bool barrierBetweenLaunches = false;  ///< `--allow launch`
};

/// A question in SMT-LIB 2 whose answer is `unsat` if the property holds.
struct Obligation {
  std::string name;  ///< Unique within a proof, and safe in a file name.
  std::string text;
};

struct Options {
  std::vector<Bytes> sizes;  ///< Empty for every size that the plan admits.
  Allowances allow;
  std::optional<MachineLimits> machine;
  Engine engine = Engine::Auto;
  std::chrono::milliseconds timeout = std::chrono::seconds(60);  ///< For the whole proof.
  std::function<void(const Obligation&)> onObligation;
};

struct Proof {
  Verdict verdict = Verdict::Undecided;
  /// The program's own and the proof's, errors first. They point into the program's source.
  std::vector<plans::Finding> findings;
  /// What the verdict covers: the range, or else the list.
  std::optional<plans::SizeRange> range;
  std::vector<Bytes> sizes;
  std::string sizesInWords;  ///< `multiples of 64 B up to 2 GiB`
  std::string goal;          ///< `in-place broadcast on 4 ranks with root 0`
  std::optional<std::uint32_t> rootOrStride;
  std::vector<std::string> assumes;    ///< Clauses, in lower case and without a full stop.
  std::vector<std::string> undecided;  ///< Why there is no proof, where faults do not say it.
  std::vector<std::string> notes;      ///< Such as a size that was asked for and is not admitted.
};

/// `program` is `plan` after lowering; the plan is lowered again to tell which deviation causes a fault.
/// Throws std::invalid_argument, naming the nearest sizes, if the plan admits none of `options.sizes`.
[[nodiscard]] Proof prove(const plans::Plan& plan, const plans::Program& program, const Options& options);

}  // namespace planverify::verify
