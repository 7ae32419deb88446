#include "verify/sweeps.h"

#include <algorithm>
#include <bitset>
#include <utility>

namespace planverify::verify {
namespace {

constexpr std::size_t kWidth = 128;
using Bits = std::bitset<kWidth>;

struct Asked {
  std::uint32_t question;
  std::uint32_t bit;
};

class Sweeper {
 public:
  Sweeper(const Graph& graph, const Deadline& deadline, std::span<const Question> questions,
          std::vector<bool>& answers)
      : graph_(graph), deadline_(deadline), questions_(questions), answers_(answers) {}

  /// Questions with equal keys share a bit. Keys ascend with the nodes that the passes start from.
  template <class KeyOf>
  void run(std::span<const std::uint32_t> open, std::size_t keys, KeyOf keyOf, bool forward) {
    if (open.empty()) return;
    std::vector<std::uint32_t> numbers(keys);
    for (const std::uint32_t index : open) numbers[keyOf(questions_[index])] = 1;
    std::uint32_t count = 0;
    for (std::uint32_t& number : numbers) count += std::exchange(number, count);
    std::vector<std::vector<Asked>> passes((count + kWidth - 1) / kWidth);
    for (const std::uint32_t index : open) {
      const std::uint32_t number = numbers[keyOf(questions_[index])];
      passes[number / kWidth].push_back({index, static_cast<std::uint32_t>(number % kWidth)});
    }
    for (const std::vector<Asked>& pass : passes) {
      deadline_.left();
      first_ = NodeId::None;
      NodeId last{};
      for (const Asked asked : pass) {
        first_ = std::min(first_, questions_[asked.question].cause.node);
        last = std::max(last, questions_[asked.question].target);
      }
      marks_.assign(indexOf(last) - indexOf(first_) + 1, {});
      forward ? followCauses(pass) : followTargets(pass);
    }
  }

 private:
  struct Marks {
    Bits ordered;  ///< Whose order holds here in full.
    Bits settled;  ///< For whom progress is enough from here on.
  };

  [[nodiscard]] Marks& marksOf(NodeId node) { return marks_[indexOf(node) - indexOf(first_)]; }

  void followCauses(std::span<const Asked> pass) {
    std::array<Bits, 3> withEffect;
    for (const Asked asked : pass) {
      const Cause cause = questions_[asked.question].cause;
      marksOf(cause.node).ordered[asked.bit] = withEffect[indexOf(cause.effect)][asked.bit] = true;
    }
    std::array<Bits, indexOf(Role::Count) + 1> settling;
    for (std::size_t role = 0; role < settling.size(); ++role) {
      for (std::size_t effect = 0; effect < withEffect.size(); ++effect) {
        if (settles(idAt<Role>(role), idAt<Effect>(effect))) settling[role] |= withEffect[effect];
      }
    }
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      const auto node = idAt<NodeId>(indexOf(first_) + i);
      Marks marks = marks_[i];
      for (const Edge& edge : graph_.edgesInto(node)) {
        if (edge.from < first_ || edge.strength == Strength::Blocks) continue;
        const Marks& from = marksOf(edge.from);
        marks.ordered |= edge.strength == Strength::Publishes ? from.ordered : from.settled;
        marks.settled |= from.settled;
      }
      marks.settled |= marks.ordered & settling[indexOf(graph_[node].role)];
      marks_[i] = marks;
    }
    for (const Asked asked : pass)
      answers_[asked.question] = marksOf(questions_[asked.question].target).ordered[asked.bit];
  }

  // All the causes have one effect.
  void followTargets(std::span<const Asked> pass) {
    const Effect effect = questions_[pass.front().question].cause.effect;
    for (const Asked asked : pass) {
      Marks& marks = marksOf(questions_[asked.question].target);
      marks.ordered[asked.bit] = marks.settled[asked.bit] = true;
    }
    for (std::size_t i = marks_.size(); i-- > 0;) {
      const auto node = idAt<NodeId>(indexOf(first_) + i);
      if (marks_[i].settled.none()) continue;
      if (settles(graph_[node].role, effect)) marks_[i].ordered = marks_[i].settled;
      for (const Edge& edge : graph_.edgesInto(node)) {
        if (edge.from < first_ || edge.strength == Strength::Blocks) continue;
        marksOf(edge.from).settled |= marks_[i].settled;
        if (edge.strength == Strength::Publishes) marksOf(edge.from).ordered |= marks_[i].ordered;
      }
    }
    for (const Asked asked : pass)
      answers_[asked.question] = marksOf(questions_[asked.question].cause.node).ordered[asked.bit];
  }

  const Graph& graph_;
  const Deadline& deadline_;
  std::span<const Question> questions_;
  std::vector<bool>& answers_;
  NodeId first_{};
  std::vector<Marks> marks_;
};

}  // namespace

void sweep(const Graph& graph, const Deadline& deadline, std::span<const Question> questions,
           std::span<const std::uint32_t> open, std::vector<bool>& answers) {
  // There are few ends of launches, so a pass backwards from them serves many causes.
  constexpr std::size_t kEffects = 3;
  std::array<std::vector<std::uint32_t>, kEffects> toBoundaries;
  std::vector<std::uint32_t> others;
  for (const std::uint32_t index : open) {
    const Question& question = questions[index];
    (graph[question.target].role == Role::Boundary ? toBoundaries[indexOf(question.cause.effect)] : others)
        .push_back(index);
  }
  Sweeper sweeper(graph, deadline, questions, answers);
  for (const std::vector<std::uint32_t>& some : toBoundaries)
    sweeper.run(
        some, graph.size(), [](const Question& each) { return indexOf(each.target); }, false);
  sweeper.run(
      others, kEffects * graph.size(),
      [](const Question& each) { return kEffects * indexOf(each.cause.node) + indexOf(each.cause.effect); },
      true);
}

}  // namespace planverify::verify
