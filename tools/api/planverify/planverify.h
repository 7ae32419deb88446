// planverify/planverify.h: reads, proves and times GPU collective plans. It needs only the standard library.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace planverify {

/// A file that cannot be read, or is no plan. The text is `file:line:column: reason`.
class InvalidPlan : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// Names are those of the command line. Empty ones are told from the file.
struct ReadOptions {
  std::string runtime;
  std::string collective;
};

struct ProofOptions {
  std::vector<std::int64_t> bytes;  ///< Empty for every size that the plan admits.
  bool allowWeakOrder = false;      ///< Assume that relaxed signals and packet flags publish earlier stores.
  bool allowLaunch = false;         ///< Assume that the caller puts a barrier between launches.
  std::chrono::milliseconds timeout = std::chrono::seconds(60);
};

struct Location {
  std::uint32_t line = 1;
  std::uint32_t column = 1;
  std::int32_t rank = -1;  ///< Levels that do not apply are -1.
  std::int32_t block = -1;
  std::int32_t op = -1;
  std::string note;
};

struct Finding {
  std::string kind;     ///< `race`, `deadlock`, `wrong-result` and so on.
  bool isError = true;  ///< If not, a warning.
  std::string message;
  std::string why;
  std::string help;
  std::optional<std::int64_t> minBytes;  ///< The smallest checked size that shows it.
  std::vector<Location> locations;
};

enum class Verdict : std::uint8_t { Proved, Faulty, Undecided };

struct Proof {
  Verdict verdict = Verdict::Undecided;
  std::string goal;   ///< `in-place allreduce on 8 ranks`
  std::string sizes;  ///< What the verdict covers: `multiples of 64 B up to 2 GiB`.
  std::vector<std::string> assumes;
  std::vector<std::string> undecided;  ///< Why there is no proof, where the findings do not say it.
  std::vector<std::string> notes;      ///< Such as a size that was asked for and is not covered.
  std::vector<Finding> findings;       ///< Errors first.
};

struct TimingOptions {
  std::optional<std::size_t> nodes;  ///< By default as few as the ranks need.
  std::int64_t elementBytes = 4;
};

struct Timing {
  std::int64_t bytes = 0;
  std::chrono::duration<double, std::micro> time{};
  double algbwGBps = 0;
  double busbwGBps = 0;
  std::string bottleneck;
};

struct Prediction {
  std::vector<Timing> timings;  ///< In the order of the sizes.
  std::vector<std::string> warnings;
};

/// A plan as one runtime would run it. It never changes, and copies share it.
/// Every function throws std::invalid_argument, with the reason, for a request that cannot be met.
class Plan {
 public:
  /// MSCCL++ JSON or MSCCL XML. Both throw InvalidPlan.
  [[nodiscard]] static Plan read(const std::filesystem::path& file, const ReadOptions& options = {});
  [[nodiscard]] static Plan parse(std::string text, const ReadOptions& options = {});

  [[nodiscard]] std::size_t ranks() const;
  [[nodiscard]] std::string collective() const;
  [[nodiscard]] std::string runtime() const;

  [[nodiscard]] Proof prove(const ProofOptions& options = {}) const;

  /// On a preset or a machine file. Throws std::runtime_error if the plan hangs.
  [[nodiscard]] Prediction predict(const std::string& machine, const std::vector<std::int64_t>& bytes,
                                   const TimingOptions& options = {}) const;

 private:
  struct State;
  explicit Plan(std::shared_ptr<const State> state);
  std::shared_ptr<const State> state_;
};

}  // namespace planverify
