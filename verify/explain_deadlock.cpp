#include "verify/explain_deadlock.h"

#include <algorithm>
#include <map>

#include "verify/wording.h"

namespace planverify::verify {
namespace {

using plans::BlockId;
using plans::Finding;
using plans::Primitive;

/// A primitive that has yet to run and would end a stall.
struct Remedy {
  BlockId block;
  const Primitive* primitive;
};

class Diagnosis {
 public:
  explicit Diagnosis(const Trace& trace) : trace_(trace), program_(trace.program), firstBlock_{0} {
    for (const plans::RankLayout& rank : program_.ranks)
      firstBlock_.push_back(firstBlock_.back() + rank.blockCount);
    for (const Stall& stall : trace.stalls) {
      const Stall*& first = stallOf_[stall.step.block];
      if (first == nullptr || turnOf(stall.step) < turnOf(first->step)) first = &stall;
    }
  }

  // Goes from each stalled block to the one it waits for, until the way closes or ends.
  Finding run() {
    std::vector<const Stall*> way;
    std::map<const Stall*, std::size_t> positions;
    const Stall* stall = stallOf_.begin()->second;
    while (positions.try_emplace(stall, way.size()).second) {
      way.push_back(stall);
      const std::optional<Remedy> remedy = remedyFor(*stall);
      if (!remedy) return finish(deadEnd(*stall));
      stall = stallOf_.at(remedy->block);
    }
    return finish(cycle(std::span(way).subspan(positions[stall])));
  }

 private:
  [[nodiscard]] Finding finish(Finding finding) const {
    finding.kind = plans::Kind::Deadlock;
    finding.pattern = "stall";
    finding.seen = fmt::format("{}; {} of {} stuck", finding.seen, stallOf_.size(),
                               counted(std::ssize(program_.blocks), "block"));
    for (const auto& [block, stall] : stallOf_) {
      const Rank rank = program_.blocks[block].rank;
      if (finding.ranks.empty() || finding.ranks.back() != rank) finding.ranks.push_back(rank);
    }
    return finding;
  }

  [[nodiscard]] const plans::Wait& waitOf(const Stall& stall) const {
    return std::get<plans::Wait>(trace_.primitiveOf(stall.step).action);
  }

  [[nodiscard]] bool ends(const Stall& stall, const Primitive& primitive) const {
    if (stall.obstacle == Obstacle::Counter) {
      const auto* post = std::get_if<plans::Post>(&primitive.action);
      return post != nullptr && post->counter == waitOf(stall).counter;
    }
    if (stall.obstacle == Obstacle::Barrier) {
      const auto* barrier = std::get_if<plans::Barrier>(&primitive.action);
      return barrier != nullptr &&
             barrier->id == std::get<plans::Barrier>(trace_.primitiveOf(stall.step).action).id;
    }
    const auto* move = std::get_if<plans::Move>(&primitive.action);
    if (move == nullptr) return false;
    const auto operands =
        stall.obstacle == Obstacle::FullFifo ? program_.sources(*move) : program_.targets(*move);
    return std::ranges::any_of(operands, [&](const plans::Operand& operand) {
      if (stall.obstacle != Obstacle::Packets)
        return operand.encoding == plans::Encoding::Message && operand.fifo == stall.operand->fifo;
      const Region written = trace_.layout.region(operand, stall.step.moment,
                                                  {0, trace_.layout.value(move->length, stall.step.moment)});
      return written.space == stall.missing.space && !written.bytes.within(stall.missing.bytes).empty();
    });
  }

  [[nodiscard]] std::optional<Rank> partnerOf(const Stall& stall) const {
    if (stall.obstacle == Obstacle::Packets) return std::nullopt;
    if (stall.obstacle == Obstacle::Counter) return program_.counters[waitOf(stall).counter].poster;
    return stall.obstacle == Obstacle::Barrier ? program_.blocks[stall.step.block].rank : stall.operand->rank;
  }

  [[nodiscard]] std::optional<Remedy> remedyFor(const Stall& stall) const {
    if (stall.obstacle == Obstacle::Counter && !flagCanReach(waitOf(stall))) return std::nullopt;
    const std::optional<Rank> partner = partnerOf(stall);
    auto other =
        partner ? stallOf_.lower_bound(idAt<BlockId>(firstBlock_[indexOf(*partner)])) : stallOf_.begin();
    for (; other != stallOf_.end() && (!partner || program_.blocks[other->first].rank == *partner); ++other) {
      const plans::Block& block = program_.blocks[other->first];
      // A block that has arrived cannot arrive again.
      if (stall.obstacle == Obstacle::Barrier && ends(stall, trace_.primitiveOf(other->second->step)))
        continue;
      for (std::uint32_t index = trace_.pending[other->first];
           index < block.firstPrimitive + block.primitiveCount; ++index) {
        trace_.setting.deadline.tick();
        if (ends(stall, program_.primitives[index])) return Remedy{other->first, &program_.primitives[index]};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool flagCanReach(const plans::Wait& wait) const {
    const plans::Counter& counter = program_.counters[wait.counter];
    if (counter.kind != plans::CounterKind::Flag) return true;
    const plans::Block& poster =
        program_.blocks[idAt<BlockId>(firstBlock_[indexOf(counter.poster)] + counter.number)];
    return wait.reach <= std::ranges::count_if(program_.primitivesOf(poster), [](const Primitive& primitive) {
             return std::holds_alternative<plans::Post>(primitive.action);
           });
  }

  [[nodiscard]] std::string awaited(const Stall& stall) const {
    switch (stall.obstacle) {
      case Obstacle::Counter: return "waits on " + describe(program_.counters[waitOf(stall).counter]);
      case Obstacle::Packets: return "polls " + describe(*stall.operand, trace_.siteOf(stall.step));
      case Obstacle::NoMessage:
        return fmt::format("waits for a message from rank {}", indexOf(stall.operand->rank));
      case Obstacle::FullFifo:
        return fmt::format("waits for room: {} to rank {} are unread",
                           counted(program_.fifos[stall.operand->fifo].depth, "message"),
                           indexOf(stall.operand->rank));
      case Obstacle::Barrier: break;
    }
    const auto& barrier = std::get<plans::Barrier>(trace_.primitiveOf(stall.step).action);
    return fmt::format("waits for {} on barrier {}", counted(barrier.blocks, "block"), barrier.id);
  }

  [[nodiscard]] Finding deadEnd(const Stall& stall) const {
    const plans::Site& site = trace_.siteOf(stall.step);
    Finding finding{.locations = {{site, awaited(stall)}}, .seen = describe(trace_, stall.step.moment)};
    const auto conclude = [&](std::string_view what, std::string why, std::string_view help) {
      finding.message = fmt::format("rank {} waits for ever for {}", site.rank, what);
      finding.why = std::move(why);
      finding.help = help;
      return finding;
    };
    switch (stall.obstacle) {
      case Obstacle::Packets:
        return conclude(
            "packets that never come", "no op that has yet to run stores packets there",
            "check the sender's destination index, and that its source holds packets if a proxy sends them");
      case Obstacle::NoMessage:
        return conclude("a message that is never sent", "the peer has no further send on this channel",
                        "check that both ends name the same chan and have as many steps, with the same cnt");
      case Obstacle::FullFifo:
        return conclude("room in a FIFO that nobody empties",
                        "the peer has no further receive on this channel",
                        "check that both ends name the same chan and have as many steps, with the same cnt");
      case Obstacle::Barrier:
        return conclude("a barrier that does not fill",
                        "the blocks that arrive on this id are too few, or disagree on their number",
                        "make the count equal the number of blocks that have this barrier");
      case Obstacle::Counter: break;
    }
    const plans::Counter& counter = program_.counters[waitOf(stall).counter];
    const CounterLog& log = trace_.counters[waitOf(stall).counter];
    if (counter.kind == plans::CounterKind::Flag) {
      return conclude("a step that never publishes",
                      fmt::format(R"(block {} publishes no step number that high)", counter.number),
                      R"(set hasdep="1" on the step that deps names)");
    }
    if (!log.posts.empty())
      finding.locations.push_back({trace_.siteOf(log.posts.back().node), "is the last to raise it"});
    if (counter.initial + std::ssize(log.posts) > std::ssize(log.waits)) {
      return conclude("a release that it has missed",
                      "another acquire can lower the semaphore again before this one sees the release",
                      "give each acquiring block its own semaphore");
    }
    const std::string tally =
        fmt::format("this is wait {} on it, and it is raised only {}", log.waits.size() + 1,
                    counted(counter.initial + std::ssize(log.posts), "time"));
    if (counter.kind == plans::CounterKind::Semaphore)
      return conclude("a release that never comes", tally,
                      "add the missing sem_release, or raise init_value");
    return conclude("a signal that never comes", tally,
                    "add the missing signal, or check the channel: the k-th channel from a to b pairs with "
                    "the k-th from b to a");
  }

  [[nodiscard]] Finding cycle(std::span<const Stall* const> stalls) const {
    constexpr std::size_t kShown = 32;
    Finding finding{.message = stalls.size() == 1
                                   ? "a block waits for something that it does only afterwards"
                                   : fmt::format("{} blocks wait for each other in a cycle", stalls.size()),
                    .why = "what each of them waits for comes only after the next one's wait",
                    .help = "in one of these blocks, move the op that is waited for ahead of the wait",
                    .seen = describe(trace_, stalls.front()->step.moment)};
    for (const Stall* stall : stalls) {
      const plans::OpId remedy = remedyFor(*stall)->primitive->op;
      finding.diagram.arrows.push_back(
          {trace_.siteOf(stall->step), program_.ops[remedy], plans::Relation::Awaits});
      if (finding.diagram.arrows.size() > kShown) continue;
      finding.locations.push_back({trace_.siteOf(stall->step), awaited(*stall)});
      const auto isStalled = [&](const Stall* each) { return trace_.primitiveOf(each->step).op == remedy; };
      if (std::ranges::none_of(stalls, isStalled))
        finding.locations.push_back({program_.ops[remedy], "would end that wait, and is never reached"});
    }
    if (std::ranges::any_of(stalls,
                            [](const Stall* stall) { return stall->obstacle == Obstacle::FullFifo; })) {
      finding.why =
          "a FIFO holds only so many messages, and a step of several chunks takes more of them as the size "
          "grows";
      finding.help =
          "alternate sends and receives, give them separate blocks, or lower maxBytes below the failing size";
    }
    return finding;
  }

  const Trace& trace_;
  const plans::Program& program_;
  std::vector<std::uint32_t> firstBlock_;  ///< By rank.
  std::map<BlockId, const Stall*> stallOf_;
};

}  // namespace

Finding explainDeadlock(const Trace& trace) { return Diagnosis(trace).run(); }

}  // namespace planverify::verify
