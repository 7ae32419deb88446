#include "test/oracle/call.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace planverify::oracle {
namespace {

constexpr std::array kNames{"allreduce", "allgather", "reducescatter", "alltoall", "broadcast",
                            "reduce",    "gather",    "scatter",       "sendrecv"};

bool gathers(Collective kind) { return kind == Collective::AllGather || kind == Collective::Gather; }
bool scatters(Collective kind) { return kind == Collective::ReduceScatter || kind == Collective::Scatter; }

}  // namespace

Collective collectiveNamed(const std::string& name) {
  if (name == "reduce_scatter") return Collective::ReduceScatter;
  const auto found = std::find(kNames.begin(), kNames.end(), name);
  require(found != kNames.end(), "unknown collective");
  return static_cast<Collective>(found - kNames.begin());
}

const char* nameOf(Collective collective) { return kNames.at(static_cast<std::size_t>(collective)); }

bool Call::hasShares() const {
  return gathers(collective) || scatters(collective) || collective == Collective::AllToAll;
}

int Call::size(Buffer buffer) const {
  const bool oneShare = buffer == Buffer::Input ? gathers(collective) : scatters(collective);
  return oneShare ? elements / ranks : elements;
}

int Call::cellsPerRank() const { return inPlace ? elements : size(Buffer::Input) + size(Buffer::Output); }

int Call::cellOf(const Element& element) const {
  const int cell = element.rank * cellsPerRank() + element.index;
  if (!inPlace) return element.buffer == Buffer::Input ? cell : cell + size(Buffer::Input);
  return size(element.buffer) == elements ? cell : cell + element.rank * size(element.buffer);
}

std::vector<int> Call::variants() const {
  int first = 0;
  int count = ranks;
  switch (collective) {
    case Collective::Broadcast:
    case Collective::Reduce:
    case Collective::Gather:
    case Collective::Scatter: break;
    case Collective::SendRecv:
      first = 1;
      count = std::max(1, ranks - 1);
      break;
    default: count = 1;
  }
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

std::vector<Element> Call::termsOf(const Element& output, int variant) const {
  const bool rootOnly = collective == Collective::Reduce || collective == Collective::Gather;
  if (rootOnly && output.rank != variant) return {};
  const int share = elements / ranks;
  const int at = output.index + (scatters(collective) ? output.rank * share : 0);
  switch (collective) {
    case Collective::AllGather:
    case Collective::Gather: return {{at / share, Buffer::Input, at % share}};
    case Collective::AllToAll: return {{at / share, Buffer::Input, output.rank * share + at % share}};
    case Collective::Broadcast:
    case Collective::Scatter: return {{variant, Buffer::Input, at}};
    case Collective::SendRecv: return {{(output.rank + ranks - variant) % ranks, Buffer::Input, at}};
    default: break;
  }
  std::vector<Element> terms(ranks);
  for (int rank = 0; rank < ranks; ++rank) terms[rank] = {rank, Buffer::Input, at};
  return terms;
}

}  // namespace planverify::oracle
