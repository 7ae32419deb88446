#include "plans/mscclpp/load_checks.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "models/add_once.h"
#include "plans/limit_check.h"
#include "plans/mscclpp/data_ops.h"

namespace planverify::plans::mscclpp {
namespace {

class LoadChecks {
 public:
  LoadChecks(const Plan& plan, Program& program)
      : plan_(plan),
        program_(program),
        profile_(program.runtime.json),
        check_(program.runtime, program.findings) {}

  void run() {
    if (!program_.runtime.isIdeal) checkDialect();
    check_.atMost(plan_.threadsPerBlock, profile_.threadsPerBlock, "threads per block", {},
                  "lower num_threads_per_block");
    for (const RankPlan& rank : plan_.ranks) checkRank(rank);
    if (profile_.needsPairedChannels) checkChannelsPaired();
    if (profile_.exportsOnlyOwnTargets) checkExports();
    checkSwitchGroups();
  }

 private:
  void checkDialect() {
    program_.findings = plan_.refusals;
    if (profile_.dialect < plan_.oldest.dialect) {
      check_.refuse(fmt::format("is too old for {}", plan_.oldest.feature), plan_.oldest.site,
                    "run the plan on a later release");
    }
    if (profile_.dialect >= Dialect::Release06 &&
        plan_.minSize.count > std::numeric_limits<std::int32_t>::max())
      check_.refuse("reads min_message_size as a 32-bit number", {}, "lower it below 2 GiB");
    if (profile_.dialect > plan_.newest.dialect) {
      check_.refuse(fmt::format("no longer reads {}", plan_.newest.feature), plan_.newest.site,
                    "regenerate the plan with this release's DSL");
    }
  }

  void checkRank(const RankPlan& rank) {
    if (profile_.needsBothChunkCounts && !plan_.firstGeneration &&
        (rank.chunks[0] == 0 || rank.chunks[1] == 0)) {
      check_.refuse("divides by zero when it loads a rank with no input chunks or no output chunks",
                    rank.site, "give both buffers their chunk count, in place too");
    }
    check_.atMost(std::ssize(rank.channels[1]), profile_.portChannels, "port channels per rank", rank.site,
                  "share channels");
    check_.atMost(rank.portBuffers, profile_.portBuffers, "port buffers per rank", rank.site,
                  "map fewer remote buffers");
    for (const BlockPlan& block : rank.blocks) {
      constexpr std::string_view kSpread = "spread the work over more blocks";
      std::int64_t ops = 0;
      forEachOp(block, [&](const Op& op) {
        ++ops;
        checkTables(op);
        checkMeaning(rank, op);
      });
      check_.atMost(ops, profile_.opsPerBlock, "ops per block", block.site, kSpread);
      for (const auto& channels : block.channels) {
        check_.atMost(std::ssize(channels), profile_.channelsPerBlock, "channels of a type per block",
                      block.site, kSpread);
      }
      check_.atMost(block.mostRemoteBuffers, profile_.channelsPerBlock, "remote buffers of a type per block",
                    block.site, kSpread);
    }
  }

  void checkTables(const Op& op) {
    constexpr std::string_view kSplit = "split the op in two";
    const Code code = op.type->code;
    if (code == Code::Barrier)
      check_.atMost(op.barrierId + 1, profile_.barriers, "barrier ids", op.site, "reuse a lower barrier_id");
    if (code == Code::SemAcquire || code == Code::SemRelease) {
      check_.atMost(std::ssize(op.ids), profile_.semaphoresPerOp, "semaphores per op", op.site, kSplit);
    } else if (!plan_.firstGeneration || !op.type->movesData()) {
      check_.atMost(std::ssize(op.ids), profile_.channelsPerOp, "channels per op", op.site, kSplit);
    }
    // The first generation keeps a reduction's first source and destination outside its lists.
    const std::int64_t unlisted = plan_.firstGeneration && !op.type->pairsEntries ? 1 : 0;
    check_.atMost(std::max(std::ssize(op.sources), std::ssize(op.targets)) - unlisted, profile_.operandsPerOp,
                  "operands per list", op.site, kSplit);
    if (!program_.runtime.isIdeal && (!op.type->movesData() || op.via == ChannelType::Port)) {
      check_.atMost(std::ssize(op.ids), plan_.threadsPerBlock,
                    "entries in an op that gives each to one thread", op.site, "raise num_threads_per_block");
    }
  }

  void checkMeaning(const RankPlan& rank, const Op& op) {
    const Code code = op.type->code;
    const bool viaPort = op.via == ChannelType::Port;
    const bool reachesPeers = op.type->movesData() && !op.ids.empty();
    if (viaPort && reachesPeers && (code == Code::Get || !op.type->pairsEntries)) {
      check_.refuse(fmt::format("runs {} only through memory channels", op.site.name), op.site,
                    "use a memory channel");
    } else if (viaPort && reachesPeers) {
      checkTransfers(rank, op);
    }
    if (code == Code::Flush && op.via == ChannelType::Memory && plan_.firstGeneration &&
        !program_.runtime.isIdeal && !program_.runtime.deviations.has(Deviation::FlushSkipped)) {
      check_.refuse("takes the ids of a memory-channel flush for port channels", op.site, "remove the flush");
    }
    if (code == Code::SwitchReduce || (op.sources.size() > 1 && !op.type->pairsEntries)) checkReduction(op);
    if (reachesItself(rank, op))
      addOnce(program_.unmodelled, "a rank uses a channel to itself, whose behaviour is not established");
    if (op.via == ChannelType::Switch && op.type->movesData()) {
      addOnce(program_.assumptions,
              "the runtime is built for GPUs with in-switch reduction (sm_90 or later)");
    }
    if (usesPackets(op)) {
      addOnce(program_.assumptions,
              "packets are LL16, and no plain data left in a polled slot equals the flag");
      addOnce(program_.assumptions, profile_.countsFlagsOnHost
                                        ? "each launch has a fresh packet flag, the same on all ranks; "
                                          "replaying a captured CUDA graph repeats flags"
                                        : "each launch has a fresh packet flag, the same on all ranks");
    }
  }

  void checkTransfers(const RankPlan& rank, const Op& op) {
    for (std::size_t j = 0; j < op.targets.size(); ++j) {
      if (rank.channels[1][op.ids[j]].peer != op.targets[j].owner) {
        check_.refuse("cannot write a buffer through a port channel that leads to another rank", op.site,
                      "give each entry the channel to its buffer's rank in \"channel_ids\"");
      }
    }
    if (op.type->code != Code::PutPackets) return;
    if (!profile_.sendsPortPackets)
      check_.refuse("sends every ppkt through its sm channels", op.site, "run the plan on a later release");
    if (profile_.portPacketsUseFirstContext && !plan_.reusesResources) {
      addOnce(program_.assumptions,
              "this is the executor's first plan and buffer set, since a port ppkt reads the first one's "
              "scratch");
    }
  }

  void checkReduction(const Op& op) {
    if (!program_.runtime.isIdeal && op.reduction != "sum") {
      check_.refuse(fmt::format("ignores \"reduce_op\": {} and adds", quote(op.reduction)), op.site,
                    "use a plan only for sums");
    }
    if (firstReduction_ == nullptr) firstReduction_ = &op;
    if (program_.runtime.isIdeal && op.reduction != firstReduction_->reduction) {
      addFolded(program_.findings, {.kind = Kind::WrongResult,
                                    .message = "the plan mixes reduction operators",
                                    .locations = {{op.site, quote(op.reduction)},
                                                  {firstReduction_->site, quote(firstReduction_->reduction)}},
                                    .help = "give every op the same \"reduce_op\""});
    }
  }

  static bool reachesItself(const RankPlan& rank, const Op& op) {
    const Rank self = idAt<Rank>(rank.site.rank);
    const auto toSelf = [&](const Operand& operand) {
      return operand.role.reach == Reach::Remote && operand.owner == self;
    };
    const bool namesChannels =
        op.via <= ChannelType::Port && op.type->code != Code::SemAcquire && op.type->code != Code::SemRelease;
    return std::ranges::any_of(op.sources, toSelf) || std::ranges::any_of(op.targets, toSelf) ||
           (namesChannels && std::ranges::any_of(op.ids, [&](std::uint32_t id) {
              return rank.channels[indexOf(op.via)][id].peer == self;
            }));
  }

  template <class Visit>
  void forEachChannel(Visit visit) const {
    for (const RankPlan& rank : plan_.ranks) {
      for (const std::size_t type : {0, 1}) {
        for (const Channel& channel : rank.channels[type])
          visit(idAt<Rank>(rank.site.rank), type, channel, Site{channel.offset, rank.site.rank});
      }
    }
  }

  void checkChannelsPaired() {
    std::set<std::tuple<Rank, Rank, std::size_t, std::uint32_t>> ends;
    forEachChannel([&](Rank rank, std::size_t type, const Channel& channel, const Site&) {
      ends.emplace(rank, channel.peer, type, channel.ordinal);
    });
    forEachChannel([&](Rank rank, std::size_t type, const Channel& channel, const Site& site) {
      if (!ends.contains({channel.peer, rank, type, channel.ordinal})) {
        check_.refuse("hangs in set-up on a channel that its peer does not list", site,
                      "list the channel on both ranks");
      }
    });
  }

  void checkExports() {
    std::set<std::pair<Rank, Buffer>> exported;
    std::set<Rank> pointedTo;
    forEachChannel([&](Rank rank, std::size_t, const Channel& channel, const Site&) {
      exported.emplace(rank, channel.remote);
      pointedTo.insert(channel.peer);
    });
    forEachChannel([&](Rank, std::size_t, const Channel& channel, const Site& site) {
      if (!exported.contains({channel.peer, channel.remote})) {
        check_.refuse(
            "hangs in set-up when a channel wants a kind of buffer that its peer never names as \"dstbuff\"",
            site, "give the peer a channel with the same \"dstbuff\"");
      }
    });
    for (const RankPlan& rank : plan_.ranks) {
      if (!pointedTo.contains(idAt<Rank>(rank.site.rank))) {
        check_.refuse("cannot set up a rank that no channel points to", rank.site,
                      "add a channel to this rank");
      }
    }
  }

  // Members set a group up together, each going through its own list in order.
  void checkSwitchGroups() {
    Table<Rank, std::size_t> ready(plan_.ranks.size());
    const auto next = [&](Rank rank) {
      const auto& switches = plan_.ranks[rank].switches;
      return ready[rank] < switches.size() ? &switches[ready[rank]] : nullptr;
    };
    for (bool advanced = true; std::exchange(advanced, false);) {
      for (const RankPlan& rank : plan_.ranks) {
        const SwitchChannel* group = next(idAt<Rank>(rank.site.rank));
        if (group == nullptr || !std::ranges::all_of(group->members, [&](Rank member) {
              return next(member) != nullptr && next(member)->buffer == group->buffer &&
                     next(member)->members == group->members;
            })) {
          continue;
        }
        for (const Rank member : group->members) ++ready[member];
        advanced = true;
      }
    }
    for (const RankPlan& rank : plan_.ranks) {
      if (const SwitchChannel* group = next(idAt<Rank>(rank.site.rank))) {
        check_.refuse(
            "cannot set up a switch group that its members do not all list, on one buffer and in one order",
            {group->offset, rank.site.rank}, "list the same groups on every member");
      }
    }
  }

  const Plan& plan_;
  Program& program_;
  const JsonProfile& profile_;
  LimitCheck check_;
  const Op* firstReduction_ = nullptr;
};

}  // namespace

void checkLoading(const Plan& plan, Program& program) { LoadChecks(plan, program).run(); }

}  // namespace planverify::plans::mscclpp
