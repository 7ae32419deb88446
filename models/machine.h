// models/machine.h: the physical parameters of one kind of node, and where each value comes from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "models/units.h"

namespace planverify::models {

enum class Provenance : std::uint8_t { Sourced, Fitted, Assumed };

[[nodiscard]] std::string_view nameOf(Provenance provenance);

struct Parameter {
  std::string name;
  std::string value;  ///< As written, with its unit.
  Provenance provenance = Provenance::Assumed;
  std::string source;  ///< The publication, the data it was fitted to, or the reason for assuming it.
};

/// How the devices of a node are joined.
enum class Wiring : std::uint8_t { Switch, Mesh };

/// One direction of one hop.
struct Link {
  Rate bandwidth;
  Duration latency{};
};

/// What one protocol of the MSCCL interpreter costs.
struct ProtocolCosts {
  Duration message{};
  Bytes inFlight;  ///< Payload that a thread loads per memory round trip.
};

/// docs/simulator.md gives each value's meaning under its name in machine files.
struct Machine {
  std::string name;
  std::string description;
  Wiring wiring = Wiring::Switch;

  std::int64_t devicesPerNode = 0;
  std::int64_t multiprocessors = 0;
  std::int64_t threadsPerMultiprocessor = 0;
  std::int64_t blocksPerMultiprocessor = 0;
  Rate blockBandwidth;
  Duration join{};
  Duration fence{};

  Link memory;  ///< Reads and writes share the bandwidth; the latency is a load's round trip.
  Link link;
  Link nic;
  Rate switchBandwidth;
  Rate switchReduction;  ///< 0 if the switch cannot add.

  std::int64_t copyEngines = 0;
  Link copyEngine;  ///< The latency is the start-up time of a request.
  Duration proxyLatency{};
  Duration proxyRequest{};

  Duration mscclppLaunch{};
  Duration mscclppOp{};

  Duration mscclLaunch{};
  Duration mscclStep{};
  std::int64_t mscclThreads = 0;
  std::int64_t postingThreads = 0;  ///< 0 if the threads that move a Simple message also fence it.
  ProtocolCosts simple;
  ProtocolCosts ll;
  ProtocolCosts ll128;

  std::vector<Parameter> parameters;
};

/// Reads the JSON text of a machine file. Throws std::invalid_argument, naming the parameter at fault.
[[nodiscard]] Machine parseMachine(std::string_view text);

}  // namespace planverify::models
