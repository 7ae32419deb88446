// models/router.h: finds the one route that traffic between two parts of a cluster takes.
#pragma once

#include <memory>
#include <optional>

#include "models/cluster.h"

namespace planverify::models {

/// Searches a node, and the network between nodes, only when a route first needs it, so that the cost follows
/// the routes asked for and not the cluster's size. Safe to share between threads.
class Router {
 public:
  /// The cluster must outlive the router.
  explicit Router(const Cluster& cluster);
  ~Router();

  /// Between parts of one node, or devices of two. Nothing if no working links join them.
  [[nodiscard]] std::optional<Route> route(PartId from, PartId to) const;

 private:
  class Search;
  std::unique_ptr<Search> search_;
};

}  // namespace planverify::models
