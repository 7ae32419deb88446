// models/machine.h: the physical parameters of one kind of node, and where each value comes from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "models/layout.h"
#include "models/units.h"

namespace planverify::models {

/// A given value comes from the user's own file or command line.
enum class Provenance : std::uint8_t { Sourced, Fitted, Assumed, Given };

[[nodiscard]] std::string_view nameOf(Provenance provenance);
[[nodiscard]] Provenance parseProvenance(std::string_view text);

struct Parameter {
  std::string name;
  std::string value;  ///< As written, with its unit.
  Provenance provenance = Provenance::Assumed;
  std::string source;  ///< The publication, the data it was fitted to, or the reason for assuming it.
};

/// How the devices of a node are joined.
enum class Wiring : std::uint8_t {
  Switch,
  Mesh,
  Torus,
  Shared,  ///< As Switch, with one memory and one set of copy engines for the whole node.
  Graph,   ///< As the machine's layout lists them.
};

/// How nodes are joined.
enum class Fabric : std::uint8_t { Flat, FatTree, Rail, RailOnly, Torus };

[[nodiscard]] std::string_view nameOf(Wiring wiring);
[[nodiscard]] std::string_view nameOf(Fabric fabric);

/// What carries out a block's plain copies.
enum class Copier : std::uint8_t { Threads, Engine };

/// The length of each dimension of a torus.
using Shape = std::vector<std::int64_t>;

struct Ratio {
  double value = 1;
};

/// A mean, which need not be whole.
struct MeanBytes {
  double count = 0;
};

/// One direction of one hop.
struct Link {
  Rate bandwidth;
  Duration latency{};
};

/// What one protocol of the MSCCL interpreter costs.
struct ProtocolCosts {
  Duration message{};
  MeanBytes inFlight;  ///< Payload that a thread loads per memory round trip.
};

/// docs/simulator.md gives each value's meaning under its name in machine files.
struct Machine {
  std::string name;
  std::string description;
  Wiring wiring = Wiring::Switch;
  Fabric fabric = Fabric::Flat;
  Layout layout;
  Shape nodeShape;
  Shape fabricShape;
  std::int64_t nicsPerNode = 0;  ///< 0 for one per device.
  std::int64_t nodesPerLeaf = 0;
  std::int64_t spines = 0;
  Ratio oversubscription;
  Link pcie;
  Link cpu;
  Link uplink;               ///< Between network switches.
  std::int64_t nvlinks = 0;  ///< Of one device. A matrix of NVLink counts is read against it.

  std::int64_t devicesPerNode = 0;
  std::int64_t multiprocessors = 0;
  std::int64_t threadsPerMultiprocessor = 0;
  std::int64_t blocksPerMultiprocessor = 0;
  Rate blockBandwidth;
  Duration join{};
  Duration fence{};

  Link memory;  ///< Reads and writes share the bandwidth; the latency is a load's round trip.
  Link link;
  Ratio fanCost;  ///< What a byte takes of a link to the switch, if its rank's blocks deal with many peers.
  Link nic;
  Rate switchBandwidth;  ///< 0 if the switch never blocks.
  Rate switchReduction;  ///< 0 if the switch cannot add.

  std::int64_t copyEngines = 0;
  Link copyEngine;  ///< The latency is the start-up time of a request.
  Copier copier = Copier::Threads;
  Duration proxyLatency{};
  Duration proxyRequest{};

  Duration mscclppLaunch{};
  Duration mscclppOp{};
  Duration mscclppMove{};  ///< On top, for an op whose threads move data.

  Duration mscclLaunch{};
  Duration launchInterval{};  ///< The host issues MSCCL launches no faster than this.
  Duration mscclStep{};
  std::int64_t mscclThreads = 0;
  std::int64_t postingThreads = 0;  ///< 0 if the threads that move a Simple message also fence it.
  Ratio packetCost;                 ///< What a stored byte of LL or LL128 takes of a link inside the node.
  ProtocolCosts simple;
  ProtocolCosts ll;
  ProtocolCosts ll128;

  std::vector<Parameter> parameters;

  std::string format = "planverify";  ///< Of the file that it was read from.
  std::vector<std::string> filledIn;  ///< What that file left open, and what was taken for it.
  std::vector<std::string> warnings;  ///< What looks wrong in that file.
};

/// Every name that setParameter takes, apart from `wiring` and `fabric`.
[[nodiscard]] std::vector<std::string> parameterNames();

/// Nothing if the machine gives that parameter no value.
[[nodiscard]] const Parameter* findParameter(const Machine& machine, std::string_view name);

/// Sets a value, and records where it comes from. It overrides the own values of the links of its class.
/// A value such as `0.5x` scales the present ones, and `none` takes an optional one away.
/// Throws std::invalid_argument, naming the parameter.
void setParameter(Machine& machine, Parameter parameter);

/// Marks every value as taken on trust from this machine, for a different one that starts from it.
void assumeParameters(Machine& machine);

/// Assumes what the wiring and the fabric need and no file gave.
void fillInDefaults(Machine& machine);

/// Why the machine's structure leaves a parameter without effect, if it does.
[[nodiscard]] std::optional<std::string> whyUnused(const Machine& machine, std::string_view name);

/// The parameters behind a class of links.
[[nodiscard]] const Link& linkOf(const Machine& machine, LinkClass linkClass);

}  // namespace planverify::models
