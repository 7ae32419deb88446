#include "plans/collective.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "models/units.h"

namespace planverify::plans {
namespace {

constexpr std::array<std::string_view, 10> kCollectiveNames{
    "allreduce", "allgather", "reducescatter", "alltoall", "broadcast",
    "reduce",    "gather",    "scatter",       "sendrecv", "unknown"};

}  // namespace

Collective collectiveNamed(std::string_view name) {
  std::string plain;
  for (const unsigned char c : name) {
    if (c != '_' && c != '-') plain += static_cast<char>(std::tolower(c));
  }
  const auto* found = std::ranges::find(kCollectiveNames, plain);
  return found == kCollectiveNames.end() ? Collective::Unknown
                                         : idAt<Collective>(found - kCollectiveNames.begin());
}

std::vector<std::string_view> collectiveNames() {
  return {kCollectiveNames.begin(), kCollectiveNames.end() - 1};
}

std::optional<Buffer> bufferLettered(std::string_view letter) {
  if (letter == "i") return Buffer::Input;
  if (letter == "o") return Buffer::Output;
  if (letter == "s") return Buffer::Scratch;
  return std::nullopt;
}

std::string_view letterOf(Buffer buffer) { return nameOf(buffer).substr(0, 1); }

std::string_view nameOf(Collective collective) { return kCollectiveNames[indexOf(collective)]; }

std::string_view nameOf(Buffer buffer) { return std::array{"input", "output", "scratch"}[indexOf(buffer)]; }

std::string_view nameOf(Protocol protocol) { return std::array{"Simple", "LL", "LL128"}[indexOf(protocol)]; }

std::optional<Buffer> shareBuffer(Collective collective) {
  if (collective == Collective::AllGather || collective == Collective::Gather) return Buffer::Input;
  if (collective == Collective::ReduceScatter || collective == Collective::Scatter) return Buffer::Output;
  return std::nullopt;
}

bool splitsByRank(Collective collective) {
  return shareBuffer(collective).has_value() || collective == Collective::AllToAll;
}

}  // namespace planverify::plans
