#include "verify/explain_result.h"

#include <algorithm>

#include "verify/lineage.h"
#include "verify/wording.h"

namespace planverify::verify {
namespace {

using plans::Buffer;
using plans::Kind;

struct Flaw {
  std::string_view headline;  ///< Completes "rank 0's output chunk 1 ...".
  std::string detail;
  std::string_view help;
};

std::string listRanks(const std::vector<std::uint32_t>& ranks) {
  constexpr std::size_t kShown = 8;
  const auto shown = std::span(ranks).first(std::min(kShown, ranks.size()));
  return fmt::format("rank{} {}{}", ranks.size() == 1 ? "" : "s", fmt::join(shown, ", "),
                     ranks.size() > kShown ? fmt::format(" and {} more", ranks.size() - kShown) : "");
}

Flaw findFlaw(const Trace& trace, const Claim& claim, Access writer) {
  if (claim.value.packets)
    return {"holds packets, flags and all", "nothing unpacks them", "unpack into the output"};
  const std::size_t ranks = trace.program.ranks.size();
  std::vector<std::size_t> counts(ranks);
  std::optional<Flaw> misplaced;
  for (const Value& leaf : trace.terms.leavesOf(claim.value, 4 * ranks)) {
    const Term& term = trace.terms[leaf.term];
    const auto origin = [&] {
      return fmt::format(
          "rank {}'s {} {}", indexOf(term.rank), nameOf(term.buffer),
          describe(trace, term.rank, {claim.bytes.from + leaf.shift, claim.bytes.to + leaf.shift}));
    };
    if (term.kind == TermKind::Garbled)
      return {"holds garbage", "packet flags or a message of the wrong length went into it",
              "check which ops handle these bytes as packets, and their lengths"};
    if (term.kind == TermKind::Undefined && (writer.node == NodeId::None || writer.byCaller()))
      return {"is never written", "no op stores to it",
              "add the op that fills it, or correct an index or count"};
    if (term.kind == TermKind::Undefined) {
      return {"depends on undefined data",
              fmt::format("it comes from {}, which this launch has not written by then", origin()),
              "correct the source index, or write those bytes first"};
    }
    ++counts[indexOf(term.rank)];
    if (!misplaced && leaf.shift.value != claim.shift.value) {
      misplaced = {"holds data from the wrong place",
                   fmt::format("it has {} where {} belongs", origin(),
                               describe(trace, term.rank,
                                        {claim.bytes.from + claim.shift, claim.bytes.to + claim.shift})),
                   "correct an index on the way from that input to here"};
    }
  }
  if (misplaced) return *misplaced;

  std::vector<std::uint32_t> missing;
  std::vector<std::uint32_t> surplus;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    const std::size_t wanted = !claim.source || indexOf(*claim.source) == rank ? 1 : 0;
    if (counts[rank] != wanted) (counts[rank] < wanted ? missing : surplus).push_back(rank);
  }
  if (claim.source) {
    return {"holds the wrong rank's data",
            fmt::format("it should be the input of rank {} alone, and has that of {}", indexOf(*claim.source),
                        listRanks(surplus)),
            "correct the peer or the index"};
  }
  if (surplus.empty())
    return {"is an incomplete sum", "it lacks the input of " + listRanks(missing),
            "add the missing operands"};
  return {"counts an input more than once",
          fmt::format("it repeats the input of {}{}", listRanks(surplus),
                      missing.empty() ? "" : " and lacks that of " + listRanks(missing)),
          "check each reduction's operands for one that already includes another"};
}

plans::Location lastWrite(const Trace& trace, Rank rank, Access writer) {
  if (writer.node == NodeId::None || writer.byCaller())
    return {trace.program.ranks[rank].site, "no op writes these bytes"};
  const plans::Site& site = trace.siteOf(writer.node);
  return {site, "is the last to write " + describe(trace.operandOf(writer), site)};
}

std::string bracketed(const Terms& terms, TermId id, int& leavesLeft) {
  const Term& term = terms[id];
  if (leavesLeft <= 0) return "...";
  if (term.kind != TermKind::Sum || term.leaves > 16) {
    --leavesLeft;
    return term.kind == TermKind::Sum ? fmt::format("a sum of {}", term.leaves)
                                      : fmt::format("r{}", indexOf(term.rank));
  }
  const std::string left = bracketed(terms, term.left, leavesLeft);
  return fmt::format("({} + {})", left, bracketed(terms, term.right, leavesLeft));
}

}  // namespace

void explainWrongOutput(const Trace& trace, Rank rank, const Claim& claim, Access writer, Moment moment,
                        std::vector<plans::Finding>& findings) {
  // Working out a flaw takes time in proportion to the ranks, so past this many it is only counted.
  constexpr std::size_t kExplained = 256;
  const auto last =
      std::ranges::find(findings.rbegin(), findings.rend(), Kind::WrongResult, &plans::Finding::kind);
  if (last != findings.rend() && last->occurrences >= kExplained)
    return addFolded(findings, {.kind = Kind::WrongResult, .pattern = last->pattern, .ranks = {rank}});

  const Flaw flaw = findFlaw(trace, claim, writer);
  const Affine base = trace.layout.buffer(rank, Buffer::Output).bytes.from;
  plans::Finding finding{
      .kind = Kind::WrongResult,
      .message = fmt::format("rank {}'s output {} at {}", indexOf(rank), flaw.headline,
                             describe(trace, rank, {claim.bytes.from - base, claim.bytes.to - base})),
      .locations = {lastWrite(trace, rank, writer)},
      .why = flaw.detail,
      .help = std::string(flaw.help),
      .seen = describe(trace, moment),
      .pattern = std::string(flaw.headline),
      .ranks = {rank}};
  if (!hasLike(findings, finding))
    finding.diagram = {.lineage = traceLineage(trace, rank, claim, moment.launch), .rightful = claim.source};
  addFolded(findings, std::move(finding));
}

void explainSumOrder(const Trace& trace, const Content& first, Rank rank, const Content& other,
                     std::vector<plans::Finding>& findings) {
  const auto order = [&](const Content& content) {
    int leaves = 16;
    return bracketed(trace.terms, content.value.term, leaves);
  };
  const bool spelledOut = trace.terms[first.value.term].leaves <= 16;
  addFolded(
      findings,
      {.kind = Kind::SumOrder,
       .message = "ranks add in different orders, so their floating-point results can differ",
       .locations = {lastWrite(trace, Rank{0}, first.writer), lastWrite(trace, rank, other.writer)},
       .why =
           fmt::format("for {}, rank 0 {} rank {}{}", describe(trace, rank, first.bytes.within(other.bytes)),
                       spelledOut ? fmt::format("computes {} and", order(first)) : "groups its sum unlike",
                       indexOf(rank), spelledOut ? " computes " + order(other) : ""),
       .help =
           "reduce each chunk on one rank and distribute it, or list the operands in one order everywhere",
       .severity = plans::Severity::Warning,
       .seen = describe(trace, {}),
       .ranks = {Rank{0}, rank}});
}

}  // namespace planverify::verify
