// test/bench/simgrid.h: sets SimGrid up as a plain max-min flow simulator.
#pragma once

#include <simgrid/s4u.hpp>
#include <string>

namespace planverify::bench {

/// `updates` is Lazy or Full. Call it after the engine is made.
inline simgrid::s4u::NetZone* makeMaxMinZone(const std::string& updates) {
  xbt_log_control_set("root.thres:warning");
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"})
    simgrid::s4u::Engine::set_config(setting);
  simgrid::s4u::Engine::set_config("network/optim:" + updates);
  return simgrid::s4u::create_full_zone("all");
}

}  // namespace planverify::bench
