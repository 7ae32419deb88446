#include "verify/goal.h"

#include <algorithm>

#include "verify/explain_result.h"
#include "verify/wording.h"

namespace planverify::verify {

using plans::Buffer;
using plans::Collective;
using plans::Kind;
using plans::Placement;

namespace {

bool endsAtRoot(Collective collective) {
  return collective == Collective::Reduce || collective == Collective::Gather;
}

bool startsAtRoot(Collective collective) {
  return collective == Collective::Broadcast || collective == Collective::Scatter;
}

}  // namespace

std::string describe(const plans::Program& program, const Goal& goal) {
  const bool inPlace = program.placements.front() == Placement::InPlace;
  std::string text =
      fmt::format("{} {}",
                  program.placements.size() > 1 ? "in-place and out-of-place"
                  : inPlace                     ? "in-place"
                                                : "out-of-place",
                  program.collective == Collective::Unknown ? "plan" : nameOf(program.collective));
  text += " on " + counted(std::ssize(program.ranks), "rank");
  if (!goal.parameter) return text;
  if (endsAtRoot(program.collective) || startsAtRoot(program.collective))
    return fmt::format("{} with root {}", text, *goal.parameter);
  return program.collective == Collective::SendRecv ? fmt::format("{} with stride {}", text, *goal.parameter)
                                                    : text;
}

template <class Visit>
void Outcome::forEachClaim(Rank rank, std::uint32_t parameter, Visit visit) const {
  const Collective collective = trace_.program.collective;
  const auto ranks = static_cast<std::uint32_t>(trace_.program.ranks.size());
  if (endsAtRoot(collective) && indexOf(rank) != parameter) return;
  const Affine base = trace_.layout.buffer(rank, Buffer::Output).bytes.from;
  const Affine share =
      splitsByRank(collective) ? floorDiv(trace_.layout.size(), ranks) : trace_.layout.size();
  const bool partPerRank = splitsByRank(collective) && shareBuffer(collective) != Buffer::Output;
  const bool ownShareOfInput = splitsByRank(collective) && shareBuffer(collective) != Buffer::Input;

  std::uint32_t part = 0;
  for (const Content& content : outputs_[rank]) {
    const std::uint32_t firstPart = part;
    for (Affine from = content.bytes.from; from < content.bytes.to;) {
      // One value is right in one part at most. Listing the rest would take the square of the ranks.
      if (part - firstPart > 16) return;
      const Affine partEnd = base + share * (part + 1);
      Claim claim{content.value, {from, std::min(content.bytes.to, partEnd)}};
      claim.shift = share * (ownShareOfInput ? indexOf(rank) : 0) - share * part - base;
      if (partPerRank) claim.source = idAt<Rank>(part);
      if (startsAtRoot(collective)) claim.source = idAt<Rank>(parameter);
      if (collective == Collective::SendRecv)
        claim.source = idAt<Rank>((indexOf(rank) + ranks - parameter) % ranks);
      visit(claim, content);
      from = claim.bytes.to;
      if (partEnd <= from) ++part;
    }
  }
}

bool Outcome::holds(const Claim& claim) {
  const TermId term = claim.value.term;
  return !claim.value.packets &&
         (claim.source ? term == Terms::input(*claim.source) : trace_.terms.sumsAllRanks(term)) &&
         claim.value.shift == claim.shift;
}

// The value that most of the result agrees with.
std::uint32_t Outcome::inferParameter() {
  const Collective collective = trace_.program.collective;
  const auto ranks = static_cast<std::uint32_t>(outputs_.size());
  std::vector<std::int64_t> votes(ranks);
  for (std::uint32_t index = 0; index < ranks; ++index) {
    const auto rank = idAt<Rank>(index);
    if (endsAtRoot(collective)) {
      forEachClaim(rank, index, [&](const Claim& claim, const Content& content) {
        const std::int64_t weight = holds(claim) ? 2 : content.writer.byCaller() ? 0 : 1;
        votes[index] += weight * (claim.bytes.to - claim.bytes.from).value;
      });
    } else if (const Term& term = trace_.terms[outputs_[rank].front().value.term];
               term.kind == TermKind::Input) {
      ++votes[startsAtRoot(collective) ? indexOf(term.rank) : (index + ranks - indexOf(term.rank)) % ranks];
    }
  }
  // A rank that keeps its own input has sent nothing.
  const std::size_t lowest = collective == Collective::SendRecv && ranks > 1 ? 1 : 0;
  return static_cast<std::uint32_t>(std::max_element(votes.begin() + lowest, votes.end()) - votes.begin());
}

void Outcome::inspect(Memory& memory, int launch) {
  const Collective collective = trace_.program.collective;
  if (collective == Collective::Unknown) return;
  moment_ = {0, static_cast<std::uint8_t>(launch)};
  outputs_.clear();
  for (std::size_t rank = 0; rank < trace_.program.ranks.size(); ++rank)
    outputs_.push_back(memory.contents(trace_.layout.buffer(idAt<Rank>(rank), Buffer::Output), launch));

  const bool hasParameter =
      endsAtRoot(collective) || startsAtRoot(collective) || collective == Collective::SendRecv;
  const std::uint32_t parameter = goal_.parameter ? *goal_.parameter : hasParameter ? inferParameter() : 0;
  bool right = true;
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    const auto rank = idAt<Rank>(index);
    forEachClaim(rank, parameter, [&](const Claim& claim, const Content& content) {
      if (keepsClaims_) claims_.push_back(claim);
      if (holds(claim)) return;
      right = false;
      reportWrong(rank, claim, content.writer);
    });
    if (trace_.layout.placement() == Placement::OutOfPlace) checkInput(memory, rank);
  }
  if (right && hasParameter) goal_.parameter = parameter;
  if (right && collective == Collective::AllReduce && launch == 0) checkSumOrder();
}

void Outcome::reportWrong(Rank rank, const Claim& claim, Access writer) {
  // The same wrong result in a later launch is no further occurrence.
  if (moment_.launch > 0 && !findings_.empty() && findings_.front().kind == Kind::WrongResult &&
      findings_.front().seen != describe(trace_, moment_)) {
    return;
  }
  explainWrongOutput(trace_, rank, claim, writer, moment_, findings_);
}

void Outcome::checkInput(Memory& memory, Rank rank) {
  for (const Content& content : memory.contents(trace_.layout.buffer(rank, Buffer::Input), moment_.launch)) {
    const Claim claim{content.value, content.bytes, rank, 0};
    if (keepsClaims_) claims_.push_back(claim);
    if (holds(claim) || moment_.launch > 1) continue;
    const plans::Site& site = trace_.siteOf(content.writer.node);
    addFolded(findings_,
              {.kind = Kind::WrongResult,
               .message = "an out-of-place plan overwrites the caller's input",
               .locations = {{site, "writes " + describe(trace_.operandOf(content.writer), site)}},
               .why = "an out-of-place caller expects its input back unchanged",
               .help = "keep partial results in scratch or output, or declare the plan in place only",
               .seen = describe(trace_, moment_)});
  }
}

void Outcome::checkSumOrder() {
  const std::vector<Content>& first = outputs_.front();
  for (std::size_t rank = 1; rank < outputs_.size(); ++rank) {
    const std::vector<Content>& other = outputs_[idAt<Rank>(rank)];
    for (std::size_t a = 0, b = 0; a < first.size();) {
      if (first[a].value.term != other[b].value.term) {
        explainSumOrder(trace_, first[a], idAt<Rank>(rank), other[b], findings_);
        break;
      }
      const Affine end = std::min(first[a].bytes.to, other[b].bytes.to);
      if (first[a].bytes.to <= end) ++a;
      if (other[b].bytes.to <= end) ++b;
    }
  }
}

}  // namespace planverify::verify
