// test/sim/round_machine.h: a machine of round numbers, on which times can be worked out by hand.
#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "models/presets.h"
#include "sim/simulate.h"
#include "test/sim/program_builder.h"

namespace planverify::sim::test {

// In microseconds, and bytes per microsecond.
inline constexpr double kLaunch = 3;
inline constexpr double kOp = 0.1;
inline constexpr double kLoad = 0.5;
inline constexpr double kFence = 0.3;
inline constexpr double kJoin = 0.03;
inline constexpr double kMessage = 0.2;
inline constexpr double kToPeer = 0.8;  ///< Two links.
inline constexpr double kToOtherNode = 4;
inline constexpr double kToProxy = 1;
inline constexpr double kRequest = 0.25;
inline constexpr double kEngineStart = 2;
inline constexpr double kLinkRate = 100e3;
inline constexpr double kNicRate = 10e3;
inline constexpr double kEngineRate = 80e3;
inline constexpr double kReductionRate = 40e3;
inline constexpr std::uint32_t kThreads = 1000;
inline constexpr double kBlockRate = kThreads * 16 / kLoad;
inline constexpr double kPacketRate = kThreads * 8 / kLoad;

inline constexpr double kSize = 1'600'000;
inline constexpr double kTiny = 16;

inline Duration microseconds(double count) { return Duration(std::llround(count * 1e6)); }
inline Rate perMicrosecond(double bytes) { return {bytes * 1e6}; }

class Timed : public testing::Test {
 protected:
  Timed() {
    machine.mscclppLaunch = machine.mscclLaunch = microseconds(kLaunch);
    machine.mscclppOp = machine.mscclStep = microseconds(kOp);
    machine.fence = microseconds(kFence);
    machine.join = microseconds(kJoin);
    machine.blockBandwidth = perMicrosecond(2 * kBlockRate);
    machine.memory = {Rate{4e12}, microseconds(kLoad)};
    machine.link = {perMicrosecond(kLinkRate), microseconds(kToPeer / 2)};
    machine.nic = {perMicrosecond(kNicRate), microseconds(kToOtherNode / 2)};
    machine.switchReduction = perMicrosecond(kReductionRate);
    machine.copyEngine = {perMicrosecond(kEngineRate), microseconds(kEngineStart)};
    machine.proxyLatency = microseconds(kToProxy);
    machine.proxyRequest = microseconds(kRequest);
    machine.mscclThreads = kThreads;
    machine.postingThreads = 0;
    machine.simple = machine.ll128 = {microseconds(kMessage), {16}};
    machine.ll = {microseconds(kMessage), {8}};
    machine.packetCost = machine.fanCost = {};
    machine.mscclppMove = {};
  }

  [[nodiscard]] Simulator simulator(const plans::Program& program, const Options& options = {}) const {
    return {program, models::Topology(machine, program.ranks.size(), nodes), options};
  }

  /// In microseconds, after the launch.
  [[nodiscard]] double timeOf(const plans::Program& program, double size, const Options& options = {}) const {
    const Timing timing = simulator(program, options).run(Bytes{std::llround(size)});
    EXPECT_GE(timing.time, timing.bound);
    return timing.time / std::chrono::duration<long double, std::micro>(1) - kLaunch;
  }
  [[nodiscard]] double time(double size) const { return timeOf(plan.program(), size); }

  void copyInOwnBlock(std::size_t rank, const plans::Operand& from, const plans::Operand& to) {
    plan.block(rank);
    plan.move(plan.size(), {from}, {to}, from.encoding == to.encoding ? 16 : 8);
  }

  models::Machine machine = models::makePreset("h100-ndv5", 1).machine();
  std::optional<std::size_t> nodes;
  ProgramBuilder plan{8, kThreads};
};

/// Each flow is rounded up to a picosecond.
#define EXPECT_TIME(actual, expected) EXPECT_NEAR(actual, expected, 1e-3)

}  // namespace planverify::sim::test
