// Repairs and trims: of small plans whose best edit is known, of random plans against the oracle, and of
// mutants of the corpus. PLANVERIFY_SEEDS sets how many random plans, or mutants of each real one, a test
// takes.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <iostream>
#include <random>

#include "test/corpus.h"
#include "test/oracle/mutate.h"
#include "test/oracle/oracle.h"
#include "test/oracle/random_case.h"
#include "test/sketch.h"
#include "test/verify/proving.h"
#include "verify/repair/draft.h"

namespace planverify::test {
namespace {

using testing::HasSubstr;
using verify::Edit;
using verify::EditKind;
using verify::Repair;

std::ptrdiff_t opsIn(const std::string& text) { return std::ssize(plans::lower(readText(text)).ops); }

/// `nop,signal +6`: the kinds of edit, and the change in the number of ops.
std::string editsOf(const std::string& text, const Request& request = {},
                    const verify::RepairOptions& options = {}) {
  const Repair repair = repairText(text, request, options);
  if (!repair.plan) return repair.obstacle;
  EXPECT_EQ(summaryOf(proveText(textOf(repair), request)), "proved");
  std::set<std::string_view> kinds;
  for (const verify::Change& change : repair.changes) kinds.insert(change.kind);
  return fmt::format("{} {:+}", fmt::join(kinds, ","), opsIn(textOf(repair)) - opsIn(text));
}

std::string trimsOf(std::string_view line, const Request& request = {}) {
  return editsOf(sketch(line), request, {.trims = true});
}

TEST(Repair, TakesTheFewestOps) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"allreduce scratch=1: sync; put i0 -> >s0; signal; wait; nop; re i0 s0 -> o0", "nop +2"},
      {"allreduce scratch=1: sync; put i0 -> >s0; nop; nop; re i0 s0 -> o0", "signal +4"},
      {"allreduce g1 scratch=1: sync; put i0 -> >s0; re i0 s0 -> o0", "nop,signal +8"},
      {"allreduce scratch=1: sync; put i0 -> >s0; nop; signal; nop; re i0 s0 -> o0", "wait +2"},
      {"allreduce: sync; rre i0 >i0 -> o0", "nop,signal +6"},
      {"allgather: sync; copy i0 -> or; put i0 -> >or; nop; rlxsignal; rlxwait", "strengthen +0"},
      {"allgather: sync; copy i0 -> or; put i0 -> >or; sync; signal", "remove -2"},
      {"allreduce ll scratch=1: ppkt i0 -> >s0; repkt i0 s0 -> o0", "double-scratch +0"},
      {"allreduce ranks=1 scratch=1: copy i0 -> s0 | copy s0 -> o0", "barrier +2"},
      {"allreduce ranks=1 scratch=1: copy i0 -> s0; nop | nop; copy s0 -> o0", "barrier +0"},
      {"allreduce ranks=1 chunks=2 scratch=2: copy i0:2 -> s0:2 | copy s0 -> o0 | copy s1 -> o1",
       "barrier +3"},
      {"allreduce ranks=1 scratch=1 sems=0: copy i0 -> s0; nop; sem_release 0 | nop; copy s0 -> o0",
       "wait +1"},
      {"allreduce ranks=1 reuse scratch=1 sems=0: pipeline 16777216; nop; copy i0 -> s0; nop; sem_release 0; "
       "end | "
       "pipeline 16777216; sem_acquire 0; nop; copy s0 -> o0; nop; end",
       "semaphore +2"},
      // The missing wait belongs to another block than the channel's other waits.
      {"allreduce scratch=1: sync; barrier 0 2; put i0 -> >s0; nop; signal | barrier 0 2; nop; re i0 s0 -> "
       "o0",
       "wait +2"},
      {"allreduce xml scratch=1: s i0; r -> s0 | cpy i0 -> o0; re s0 -> o0", "dependency +0"},
      {"allreduce xml scratch=1: s i0; r -> s0 | cpy i0 -> o0 | re s0 -> o0", "dependency +2"},
  };
  for (const auto& [line, edits] : cases) EXPECT_EQ(editsOf(sketch(line)), edits) << line;
}

TEST(Repair, FlushesInAWayThatWorksOnTheRuntime) {
  const std::string unflushed = sketch("sendrecv: sync; pws i0 -> >o0 port; wait port");
  EXPECT_EQ(editsOf(unflushed, {"mscclpp-0.10"}), "flush +0");
  EXPECT_EQ(editsOf(unflushed, {"mscclpp-0.9"}), "signal +4");
  const char* const put = ": sync; put i0 -> >o0 port; signal port; wait port";
  EXPECT_EQ(editsOf(sketch(fmt::format("sendrecv g1{}", put))), "flush +2");
  EXPECT_EQ(editsOf(sketch(fmt::format("sendrecv{}", put))), "signal +4");
}

TEST(Repair, ReplacesANopOnlyIfItsEditMadeItNeedless) {
  const char* const start = "allreduce ranks=1 chunks=2 scratch=4: copy i0:2 -> s0:2; ";
  EXPECT_EQ(editsOf(sketch(fmt::format("{}copy s1 -> o1; nop; copy s0 -> s3; nop; copy s3 -> o0", start))),
            "nop +1");
  EXPECT_EQ(editsOf(sketch(fmt::format("{}copy s1 -> o1; nop; copy s1 -> s3; copy s0 -> o0", start))),
            "nop,remove +0");
}

TEST(Repair, TakesTheQuickerOfEqualEdits) {
  const std::string text =
      sketch("allreduce ranks=1 chunks=2 scratch=3: copy i0:2 -> s0:2; copy s0 -> o0; copy s1 -> o1");
  for (const int position : {1, 2}) {
    const auto hasNop = [&](const plans::Program& program) {
      return std::string_view(program.ops.at(position).name) == "nop";
    };
    const Repair repair = repairText(
        text, {}, {.estimate = [&](const plans::Program& program) { return hasNop(program) ? 1.0 : 2.0; }});
    EXPECT_TRUE(hasNop(plans::lower(repair.plan.value()))) << position;
  }
}

TEST(Repair, StaysWithinTheRuntimesTables) {
  std::string full = "allreduce scratch=1: sync; put i0 -> >s0; signal; wait; nop";
  for (int ops = 8; ops < 64; ++ops) full += "; re i0 s0 -> o0";
  EXPECT_THAT(editsOf(sketch(full)), HasSubstr("within the runtime's limits"));
  EXPECT_EQ(editsOf(sketch(full), {"ideal"}), "nop +2");
}

TEST(Repair, OffersTheSizesThatCannotHang) {
  const std::string text = sketch(
      "allgather xml chunks=8: cpy i0:4 -> o0:4; s i0:4; r -> o4:4 || cpy i0:4 -> o4:4; s i0:4; r -> o0:4");
  const Repair offer = repairText(text);
  EXPECT_FALSE(offer.plan);
  EXPECT_EQ(offer.narrowTo, Bytes{8 * kMiB});
  for (const char* runtime : {"azure-msccl", "rccl"}) {
    const Repair narrowed = repairText(text, {runtime}, {.narrows = true});
    EXPECT_EQ(proveText(textOf(narrowed), {runtime}).range.value().max, Bytes{8 * kMiB});
  }
}

TEST(Help, IsTheEditThatARepairMakes) {
  const auto helpFor = [](std::string_view line) { return proveText(sketch(line)).findings.at(0).help; };
  EXPECT_THAT(helpFor("allreduce scratch=1: sync; put i0 -> >s0; nop; signal; nop; re i0 s0 -> o0"),
              testing::StartsWith("wait before"));
  EXPECT_THAT(
      helpFor("allreduce xml scratch=1: s i0; r -> s0 | cpy i0 -> o0 publish | re s0 -> o0 after=1.0"),
      HasSubstr(R"(insert a nop step with depid="0" deps="1")"));
}

TEST(Trim, AlsoThinsWhatARepairAdded) {
  EXPECT_EQ(trimsOf("allreduce: sync; rre i0 >i0 -> o0"), "nop,relax,remove,signal +4");
}

TEST(Trim, LeavesWhatTheProofNeeds) {
  EXPECT_EQ(trimsOf("allreduce scratch=1: rlxsignal; rlxwait; nop; put i0 -> >s0; sync; re i0 s0 -> o0"),
            " +0");
  EXPECT_EQ(trimsOf("allreduce scratch=1: sync; put i0 -> >s0; sync; re i0 s0 -> o0; sync"),
            "relax,remove -10");
  EXPECT_EQ(trimsOf("allreduce g1 scratch=1: sync; put i0 -> >s0; sync; re i0 s0 -> o0; sync"), "remove -10");
  EXPECT_EQ(trimsOf("allreduce ranks=1 chunks=2: copy i0 -> o0; barrier 0 2 | barrier 0 2; copy i1 -> o1"),
            "remove -2");
  EXPECT_EQ(trimsOf("allreduce ranks=1 chunks=2 scratch=2: copy i0:2 -> s0:2; barrier 0 2; copy s1 -> o1 | "
                    "barrier 0 2; copy i0 -> o0"),
            "weaken +0");
  EXPECT_EQ(trimsOf("allreduce xml scratch=1: s i0 publish; r -> s0 publish | cpy i0 -> o0 publish | nop "
                    "after=0.1; re s0 -> o0 after=1.0"),
            " +0");
  EXPECT_EQ(trimsOf("allreduce xml scratch=1: s i0; r -> s0 publish | cpy i0 -> o0 after=0.1 publish | nop "
                    "after=0.1; re s0 -> o0 after=1.0"),
            "remove +0");
}

TEST(Trim, KeepsWhatOnlyLargeSizesNeed) {
  const std::string ring = sketch(
      "allreduce ranks=1 reuse scratch=1 sems=0,4: pipeline 16777216; sem_acquire 1; nop; copy i0 -> s0; "
      "nop; sem_release 0; end | "
      "pipeline 16777216; sem_acquire 0; nop; copy s0 -> o0; nop; sem_release 1; end");
  EXPECT_EQ(editsOf(ring, {}, {.trims = true}), " +0");
}

TEST(Repair, AndTrimSatisfyTheOracle) {
  std::array<int, 2> changed{};
  for (std::uint64_t seed = 0; seed < fromEnvironment("PLANVERIFY_SEEDS", 120); ++seed) {
    const oracle::Case made = oracle::randomCase(seed);
    const bool trims = seed % 3 != 0;
    const auto mutation = seed % 2 == 0 ? oracle::Mutation::Drop : oracle::Mutation::Weaken;
    const std::string text = seed % 3 == 1 || !made.builtCorrect
                                 ? made.text
                                 : oracle::mutate(made.text, mutation, seed).value_or(made.text);
    const plans::Plan plan = readText(text);
    const plans::Program program = plans::lower(plan, {oracleRuntime()});
    const verify::Options options{.sizes = {Bytes{made.bytes}}};
    const Repair repair =
        verify::repair(plan, program, verify::prove(plan, program, options), {options, trims});
    if (repair.changes.empty()) continue;
    const oracle::Judgement judgement = oracle::judge(textOf(repair), made.bytes);
    EXPECT_FALSE(judgement.faulty()) << "seed " << seed << ": " << judgement.witness;
    changed[trims ? 1 : 0] += judgement.gaveUp ? 0 : 1;
  }
  std::cout << changed[0] << " repaired and " << changed[1]
            << " trimmed plans passed the oracle in every schedule\n";
  EXPECT_GE(std::min(changed[0], changed[1]), 5);
}

// Deletes or weakens one sync op, or the same op on every rank. A barrier goes with its partners, and a
// signal with the wait that follows it.
std::set<Edit> mutationOf(const plans::Program& program, const verify::Slots& slots, std::mt19937& dice) {
  std::map<std::string_view, std::vector<const plans::Primitive*>> byName;
  for (const plans::Primitive& primitive : program.primitives) {
    const std::string_view name = program.ops[primitive.op].name;
    const bool waits = std::holds_alternative<plans::Wait>(primitive.action);
    if (waits || name == "nop" || name == "barrier" || name == "flush" || name == "pwsf" ||
        name.ends_with("signal"))
      byName[name].push_back(&primitive);
  }
  if (byName.empty()) return {};
  const auto& [name, alike] = *std::next(byName.begin(), static_cast<int>(dice() % byName.size()));
  const plans::Site chosen = program.ops[alike[dice() % alike.size()]->op];
  const bool weakens = dice() % 2 == 0;
  const bool everyRank = dice() % 2 == 0;
  const bool relaxes =
      weakens && (name == "signal" || name == "wait") && program.dialect >= plans::Dialect::Release08;
  const EditKind kind = relaxes                                            ? EditKind::Relax
                        : name == "pwsf" || (weakens && name == "barrier") ? EditKind::Demote
                                                                           : EditKind::Remove;
  std::set<Edit> edits;
  for (const plans::Primitive* primitive : alike) {
    const plans::Site& site = program.ops[primitive->op];
    const bool isTwin = name == "barrier" || std::tie(site.block, site.op, site.bodyOp) ==
                                                 std::tie(chosen.block, chosen.op, chosen.bodyOp);
    if (!isTwin || (!everyRank && site.rank != chosen.rank)) continue;
    edits.insert({kind, slots.of(site)});
    if (kind != EditKind::Remove || !name.ends_with("signal")) continue;
    const auto rest = slots.opsOf(slots.of(site).block);
    const auto wait =
        std::find_if(rest.begin() + (&site - rest.data()), rest.end(),
                     [](const plans::Site& each) { return std::string_view(each.name).ends_with("wait"); });
    if (wait != rest.end()) edits.insert({kind, slots.of(*wait)});
  }
  return edits;
}

class RealPlans : public CorpusTest {};

TEST_F(RealPlans, GetBackWhatTheirMutantsLost) {
  const std::uint64_t mutantsEach = fromEnvironment("PLANVERIFY_SEEDS", 2);
  const std::size_t largest = mutantsEach > 2 ? 20'000 : 700;
  std::set<std::filesystem::path> files;
  for (const char* folder : {"mscclpp", "msccl-xml/checked-in", "msccl-xml/generated"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root / folder)) {
      const std::string name = entry.path().filename();
      if (name.find(".json") != std::string::npos || name.find(".xml") != std::string::npos)
        files.insert(entry);
    }
  }
  int faulty = 0;
  int repaired = 0;
  int asSmall = 0;
  for (const std::filesystem::path& file : files) {
    std::optional<plans::Plan> plan;
    try {
      plan = plans::readPlan(load(file));
    } catch (const plans::InputError&) {
      continue;
    }
    const plans::Program program = plans::lower(*plan);
    if (program.ranks.size() > 16 || program.ops.size() > largest ||
        verify::prove(*plan, program, {}).verdict != verify::Verdict::Proved)
      continue;
    const verify::Drafter drafter(*plan, program);
    std::mt19937 dice(program.ops.size());
    std::set<std::set<Edit>> mutations;
    for (std::uint64_t i = 0; i < mutantsEach; ++i)
      mutations.insert(mutationOf(program, drafter.slots(), dice));
    for (const std::set<Edit>& mutation : mutations) {
      const verify::Draft mutant = drafter.draft(mutation);
      const verify::Proof proof = verify::prove(mutant.plan, mutant.program, {});
      if (proof.verdict != verify::Verdict::Faulty ||
          std::ranges::any_of(proof.findings, [](const plans::Finding& each) {
            return each.severity == plans::Severity::Error && !verify::isOrdering(each.kind);
          }))
        continue;
      const Repair repair = verify::repair(mutant.plan, mutant.program, proof, {});
      const bool small = repair.plan && opsIn(textOf(repair)) <= std::ssize(program.ops);
      if (!small)
        std::cout << file.filename() << ": " << (repair.plan ? "more ops" : repair.obstacle) << '\n';
      ++faulty;
      repaired += repair.plan ? 1 : 0;
      asSmall += small ? 1 : 0;
    }
  }
  std::cout << faulty << " mutants with only ordering faults: " << repaired << " repaired, " << asSmall
            << " with no more ops\n";
  EXPECT_GE(faulty, 80);
  EXPECT_GE(asSmall, 0.95 * faulty);
}

}  // namespace
}  // namespace planverify::test
