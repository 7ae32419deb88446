// sim/agenda.h: things to do, in order of time.
#pragma once

#include <queue>
#include <vector>

#include "sim/clock.h"

namespace planverify::sim {

/// Items of one instant come out in an arbitrary but reproducible order.
template <class Item>
class Agenda {
 public:
  void add(Duration time, Item item) { heap_.push({time, item}); }
  [[nodiscard]] Duration nextTime() const { return heap_.empty() ? kNever : heap_.top().time; }
  [[nodiscard]] const Item& next() const { return heap_.top().item; }

  Item take() {
    const Item item = next();
    heap_.pop();
    return item;
  }

 private:
  struct Entry {
    Duration time;
    Item item;
    bool operator<(const Entry& other) const { return time > other.time; }
  };
  std::priority_queue<Entry> heap_;
};

}  // namespace planverify::sim
