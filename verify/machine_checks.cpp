#include "verify/machine_checks.h"

#include <fmt/core.h>

#include <map>

namespace planverify::verify {

void checkMachine(const plans::Program& program, const MachineLimits& machine,
                  std::vector<plans::Finding>& findings) {
  const auto report = [&](std::string message, plans::Location location, std::string why, std::string help) {
    addFolded(
        findings,
        {plans::Kind::Limit, std::move(message), {std::move(location)}, std::move(why), std::move(help)});
  };
  for (const plans::RankLayout& rank : program.ranks) {
    if (program.runtime.isIdeal || rank.blockCount <= machine.residentBlocks) continue;
    report(fmt::format("a device of {} runs at most {} such blocks at once", machine.name,
                       machine.residentBlocks),
           {rank.site, fmt::format("needs {}", rank.blockCount)},
           "a block that spins keeps its place, so it can wait for ever for one that has not started",
           "use fewer blocks, or fewer threads in each");
  }

  std::map<std::size_t, std::int64_t> ranksIn;
  for (const std::size_t domain : machine.mappingDomains) ++ranksIn[domain];
  for (const plans::Port& port : program.ports) {
    const std::size_t domain = machine.mappingDomains[port.rank];
    if (domain == machine.mappingDomains[port.peer] || ranksIn[domain] <= program.runtime.json.ranksPerNode)
      continue;
    report(
        fmt::format("{} has network devices for at most {} ranks per node", program.runtime.name,
                    program.runtime.json.ranksPerNode),
        {program.ranks[port.rank].site, fmt::format("shares its node with {} others", ranksIn[domain] - 1)},
        "it picks a rank's device from a fixed table", "spread the ranks over more nodes");
  }

  for (const plans::Block& block : program.blocks) {
    for (const plans::Primitive& primitive : program.primitivesOf(block)) {
      const plans::Site& site = program.ops[primitive.op];
      const auto reach = [&](Rank peer) {
        if (primitive.port != plans::PortId::None ||
            machine.mappingDomains[peer] == machine.mappingDomains[block.rank])
          return;
        report(fmt::format("a memory or switch channel joins devices of {} that cannot map each other",
                           machine.name),
               {site, fmt::format("reaches rank {}", indexOf(peer))},
               "threads can load and store only within their node", "use a port channel between nodes");
      };
      if (const auto* post = std::get_if<plans::Post>(&primitive.action))
        reach(program.counters[post->counter].waiter);
      const auto* move = std::get_if<plans::Move>(&primitive.action);
      if (move == nullptr) continue;
      for (const plans::Operand& operand : program.operandsOf(*move)) {
        if (operand.encoding != plans::Encoding::Message) reach(operand.rank);
        if (operand.multicast && !machine.hasSwitchReduction) {
          report(fmt::format("{} has no switch that reduces or multicasts", machine.name),
                 {site, "uses a switch channel"}, "the op needs NVLink SHARP",
                 "use memory channels on this machine");
          break;
        }
      }
    }
  }
}

}  // namespace planverify::verify
