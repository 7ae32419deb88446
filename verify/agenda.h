// verify/agenda.h: the blocks that may be able to go on, and the lists on which the others sleep.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "plans/program.h"

namespace planverify::verify {

class Sleepers {
 public:
  void add(plans::BlockId block) {
    if (blocks_.empty() || blocks_.back() != block) blocks_.push_back(block);
  }

 private:
  friend class Agenda;
  std::vector<plans::BlockId> blocks_;
};

class Agenda {
 public:
  explicit Agenda(std::size_t blocks) : listed_(blocks) {}

  void wake(plans::BlockId block) {
    if (listed_[block] == 0) ready_.push_back(block);
    listed_[block] = 1;
  }

  void wake(Sleepers& sleepers) {
    for (const plans::BlockId block : sleepers.blocks_) wake(block);
    sleepers.blocks_.clear();
  }

  [[nodiscard]] std::optional<plans::BlockId> next() {
    if (ready_.empty()) return std::nullopt;
    const plans::BlockId block = ready_.front();
    ready_.pop_front();
    listed_[block] = 0;
    return block;
  }

 private:
  std::deque<plans::BlockId> ready_;
  Table<plans::BlockId, std::uint8_t> listed_;
};

}  // namespace planverify::verify
