#include "verify/lineage.h"

#include <algorithm>
#include <map>

#include "verify/wording.h"

namespace planverify::verify {
namespace {

using plans::Ancestor;
using plans::Buffer;
using plans::Encoding;
using plans::Operand;
using Origin = Ancestor::Origin;

constexpr std::size_t kMostAncestors = 1 << 15;

// Terms forget which ops made them, so this goes through the schedule once more, backwards. It looks only at
// the first size of the progression, and so leaves the horizon alone.
class Genealogy {
 public:
  Genealogy(const Trace& trace, const Claim& claim) : trace_(trace), program_(trace.program), claim_(claim) {}

  std::vector<Ancestor> run(Rank rank, int launch) && {
    inMemory_.emplace(Address{trace_.layout.buffer(rank, Buffer::Output).space, claim_.bytes.from.value},
                      std::nullopt);
    for (std::size_t index = trace_.graph.size(); index-- > 0 && !(inMemory_.empty() && inFlight_.empty());) {
      const auto node = idAt<NodeId>(index);
      const plans::Move* move = moveOf(node);
      if (move == nullptr || repeatsStep(node)) continue;
      if (trace_.launchOf(node) < launch) break;
      if (trace_.launchOf(node) == launch) undo(node, *move);
      if (lineage_.size() > kMostAncestors) return {};
    }
    for (const auto& [address, reader] : inMemory_) addOrigin(address, reader);
    return std::move(lineage_);
  }

 private:
  using Address = std::pair<SpaceId, std::int64_t>;
  using Reader = std::optional<std::uint32_t>;  ///< Into the lineage; none for the caller.

  [[nodiscard]] const plans::Move* moveOf(NodeId node) const {
    const Role role = trace_.graph[node].role;
    if (role != Role::Data && role != Role::Proxy) return nullptr;
    return std::get_if<plans::Move>(&trace_.primitiveOf(node).action);
  }

  // An LL step that sends and stores has two nodes.
  [[nodiscard]] bool repeatsStep(NodeId node) const {
    const auto before = idAt<NodeId>(indexOf(node) - 1);
    return program_.lockstep && moveOf(before) != nullptr &&
           turnOf(trace_.graph[before].step) == turnOf(trace_.graph[node].step);
  }

  [[nodiscard]] Address addressOf(const Operand& operand, const Step& step, std::int64_t position) const {
    return {trace_.layout.buffer(operand.rank, operand.buffer).space,
            trace_.layout.start(operand, step.moment).value + position * scaleOf(operand)};
  }

  void undo(NodeId node, const plans::Move& move) {
    const Step& step = trace_.graph[node].step;
    const bool isWhole = step.thread == plans::Thread::All || step.unitBytes == 0;
    const std::int64_t from = isWhole ? 0 : std::int64_t{step.unit} * step.unitBytes;
    const std::int64_t to =
        isWhole ? trace_.layout.value(move.length, step.moment).value : from + step.unitBytes;
    std::map<std::int64_t, std::uint32_t> made;  // By position in the payload.
    const auto explain = [&](const Operand& target, std::int64_t position, Reader reader) {
      const auto [place, isNew] = made.try_emplace(position, lineage_.size());
      const plans::Site& site = trace_.siteOf(step);
      if (isNew) {
        lineage_.push_back({{site, target.encoding == Encoding::Message
                                       ? fmt::format("sends to rank {}", indexOf(target.rank))
                                       : "writes " + describe(target, site)}});
      }
      if (reader) lineage_[*reader].sources.push_back(place->second);
    };
    for (const Operand& target : program_.targets(move)) {
      if (target.encoding == Encoding::Message) {
        const auto [first, last] = inFlight_.equal_range(node);
        for (auto wanted = first; wanted != last; ++wanted)
          explain(target, wanted->second.first, wanted->second.second);
        inFlight_.erase(first, last);
        continue;
      }
      const Address start = addressOf(target, step, 0);
      const Address end = addressOf(target, step, to);
      auto wanted = inMemory_.lower_bound(addressOf(target, step, from));
      for (; wanted != inMemory_.end() && wanted->first < end; wanted = inMemory_.erase(wanted))
        explain(target, (wanted->first.second - start.second) / scaleOf(target), wanted->second);
    }
    for (const auto& [position, reader] : made) {
      for (const Operand& source : program_.sources(move)) {
        if (source.encoding == Encoding::Message) {
          inFlight_.emplace(senderOf(node, source), std::pair(position, reader));
        } else {
          inMemory_.emplace(addressOf(source, step, position), reader);
        }
      }
    }
  }

  [[nodiscard]] NodeId senderOf(NodeId receiver, const Operand& message) const {
    const auto isIt = [&](const Operand& target) {
      return target.encoding == Encoding::Message && target.fifo == message.fifo;
    };
    for (const Edge& edge : trace_.graph.edgesInto(receiver)) {
      const plans::Move* move = moveOf(edge.from);
      if (move != nullptr && std::ranges::any_of(program_.targets(*move), isIt)) return edge.from;
    }
    return NodeId::None;
  }

  // No op of this launch wrote the byte.
  void addOrigin(Address address, Reader reader) {
    const Rank rank = ownerOf(address.first);
    const Region& input = trace_.layout.buffer(rank, Buffer::Input);
    const bool isInput = input.space == address.first && input.bytes.from.value <= address.second &&
                         address.second < input.bytes.to.value;
    const Buffer buffer = isInput ? Buffer::Input : idAt<Buffer>(indexOf(address.first) % kSpacesPerRank);
    const std::int64_t position = address.second - trace_.layout.buffer(rank, buffer).bytes.from.value;
    const std::int64_t length = (claim_.bytes.to - claim_.bytes.from).value;
    const Origin origin = !isInput                                               ? Origin::Undefined
                          : position == (claim_.bytes.from + claim_.shift).value ? Origin::Input
                                                                                 : Origin::MisplacedInput;
    if (reader) lineage_[*reader].sources.push_back(lineage_.size());
    lineage_.push_back(
        {{program_.ranks[rank].site,
          fmt::format("{} {}", nameOf(buffer), describe(trace_, rank, {position, position + length}))},
         origin});
  }

  const Trace& trace_;
  const plans::Program& program_;
  const Claim& claim_;
  std::vector<Ancestor> lineage_;
  /// The bytes whose writer is still to be found: by address, and by the node that sent them.
  std::multimap<Address, Reader> inMemory_;
  std::multimap<NodeId, std::pair<std::int64_t, Reader>> inFlight_;
};

}  // namespace

std::vector<Ancestor> traceLineage(const Trace& trace, Rank rank, const Claim& claim, int launch) {
  return Genealogy(trace, claim).run(rank, launch);
}

}  // namespace planverify::verify
