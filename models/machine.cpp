#include "models/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace planverify::models {
namespace {

constexpr int kSchema = 1;
constexpr std::array<std::string_view, 3> kProvenances{"sourced", "fitted", "assumed"};
constexpr std::array<std::string_view, 2> kWirings{"switch", "mesh"};

template <class Enum, std::size_t N>
Enum choose(const std::array<std::string_view, N>& names, const std::string& name) {
  const auto* const found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument(fmt::format("'{}' is not a known choice", name));
  return idAt<Enum>(found - names.begin());
}

void parseInto(Rate& field, std::string_view text) { field = parseRate(text); }
void parseInto(Duration& field, std::string_view text) { field = parseDuration(text); }
void parseInto(Bytes& field, std::string_view text) { field = parseBytes(text); }
void parseInto(std::int64_t& field, std::string_view text) {
  if (std::from_chars(text.begin(), text.end(), field).ptr != text.end() || field < 1) {
    throw std::invalid_argument(fmt::format("'{}' is not a count above 0", text));
  }
}

/// The one list of parameter names. `visit` gets each name with its field; an optional one only if `isGiven`.
template <class IsGiven, class Visit>
void forEachField(Machine& machine, IsGiven isGiven, Visit visit) {
  const auto visitOptional = [&](const std::string& name, auto& field) {
    if (isGiven(name)) visit(name, field);
  };
  const auto visitLink = [&](const std::string& name, Link& link) {
    visit(name + ".bandwidth", link.bandwidth);
    visit(name + ".latency", link.latency);
  };
  const auto visitProtocol = [&](const std::string& name, ProtocolCosts& costs) {
    visit(name + ".message", costs.message);
    visit(name + ".in_flight", costs.inFlight);
  };
  visit("node.devices", machine.devicesPerNode);
  visit("device.multiprocessors", machine.multiprocessors);
  visit("multiprocessor.threads", machine.threadsPerMultiprocessor);
  visit("multiprocessor.blocks", machine.blocksPerMultiprocessor);
  visit("block.bandwidth", machine.blockBandwidth);
  visit("block.join", machine.join);
  visit("block.fence", machine.fence);
  visitLink("memory", machine.memory);
  visitLink("link", machine.link);
  if (machine.wiring == Wiring::Switch) {
    visit("switch.bandwidth", machine.switchBandwidth);
    visitOptional("switch.reduction", machine.switchReduction);
  }
  visitLink("nic", machine.nic);
  visit("copy_engine.count", machine.copyEngines);
  visitLink("copy_engine", machine.copyEngine);
  visit("proxy.latency", machine.proxyLatency);
  visit("proxy.request", machine.proxyRequest);
  visit("mscclpp.launch", machine.mscclppLaunch);
  visit("mscclpp.op", machine.mscclppOp);
  visit("msccl.launch", machine.mscclLaunch);
  visit("msccl.step", machine.mscclStep);
  visit("msccl.threads", machine.mscclThreads);
  visitOptional("msccl.posting_threads", machine.postingThreads);
  visitProtocol("msccl.simple", machine.simple);
  visitProtocol("msccl.ll", machine.ll);
  visitProtocol("msccl.ll128", machine.ll128);
}

}  // namespace

std::string_view nameOf(Provenance provenance) { return kProvenances.at(indexOf(provenance)); }

Machine parseMachine(std::string_view text) {
  std::string reading = "the machine file";
  try {
    const auto file = nlohmann::json::parse(text);
    if (file.at("schema") != kSchema)
      throw std::invalid_argument(fmt::format("the schema must be {}", kSchema));
    Machine machine{file.at("name"), file.at("description"), choose<Wiring>(kWirings, file.at("wiring"))};
    auto unread = file.at("parameters");
    const auto isGiven = [&](const std::string& name) { return unread.contains(name); };
    forEachField(machine, isGiven, [&](const std::string& name, auto& field) {
      reading = name;
      if (!isGiven(name)) throw std::invalid_argument("the file gives no value");
      const auto& entry = unread.at(name);
      machine.parameters.push_back({name, entry.at("value"),
                                    choose<Provenance>(kProvenances, entry.at("provenance")),
                                    entry.at("source")});
      parseInto(field, machine.parameters.back().value);
      unread.erase(name);
    });
    if (unread.empty()) return machine;
    reading = unread.begin().key();
    throw std::invalid_argument("this machine has no such parameter");
  } catch (const std::exception& error) {
    throw std::invalid_argument(fmt::format("{}: {}", reading, error.what()));
  }
}

}  // namespace planverify::models
