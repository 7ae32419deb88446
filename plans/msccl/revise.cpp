#include "plans/msccl/revise.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "plans/splices.h"

namespace planverify::plans::msccl {
namespace {

/// A start tag of a file that has been read, so it is well formed.
class Tag {
 public:
  Tag(std::string_view text, Offset offset) {
    std::size_t end = indexOf(offset);
    for (; text[end] != '>'; ++end) {
      if (text[end] == '"' || text[end] == '\'') end = text.find(text[end], end + 1);
    }
    text_ = text.substr(indexOf(offset), end + 1 - indexOf(offset));
    length_ = text_.size();
  }

  template <class Value>
  Tag& set(std::string_view name, const Value& value) {
    for (std::size_t at = text_.find('='); at != std::string::npos; at = text_.find('=', at)) {
      const std::size_t nameEnd = text_.find_last_not_of(" \t\r\n", at - 1) + 1;
      const std::size_t nameBegin = text_.find_last_of(" \t\r\n\"'", nameEnd - 1) + 1;
      const std::size_t opening = text_.find_first_of("\"'", at);
      at = text_.find(text_[opening], opening + 1);
      if (std::string_view(text_).substr(nameBegin, nameEnd - nameBegin) != name) continue;
      text_.replace(opening + 1, at - opening - 1, fmt::format("{}", value));
      return *this;
    }
    text_.insert(text_.find_last_of("\"'") + 1, fmt::format(R"( {}="{}")", name, value));
    return *this;
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t oldLength() const { return length_; }
  [[nodiscard]] bool closesItself() const { return text_.ends_with("/>"); }

 private:
  std::string text_;
  std::size_t length_ = 0;
};

/// A step after the revision. Its wait still counts steps as the file did.
struct Row {
  Step step;
  std::int32_t origin = 0;  ///< Its old position; for a new nop, that of the step it comes before.
  bool isNew = false;
  bool deleted = false;
};

using Rows = std::vector<Row>;

class RankReviser {
 public:
  RankReviser(const Source& source, const Gpu& gpu, Splices& splices)
      : text_(source.text()), gpu_(gpu), splices_(splices) {
    for (const ThreadBlock& block : gpu.blocks) {
      Rows& rows = blocks_.emplace_back();
      for (const Step& step : block.steps) rows.push_back({step, static_cast<std::int32_t>(rows.size())});
    }
  }

  void drop(const Place& place) {
    Row& row = blocks_[place.block][place.op];
    if (row.step.waitBlock >= 0) abandoned_.emplace_back(row.step.waitBlock, row.step.waitStep);
    row.step.waitBlock = row.step.waitStep = -1;
    row.deleted = row.step.type->isNop();
  }

  void addWait(const Place& place, const Place& awaited) {
    rowOf(awaited)->step.publishes = true;
    const auto row = rowOf(place);
    const auto first = firstNopBefore(blocks_[place.block], row);
    const auto block = static_cast<std::int32_t>(awaited.block);
    auto home = std::find_if(first, row + 1, [&](const Row& each) { return each.step.waitBlock == block; });
    if (home == row + 1 && row->step.waitBlock < 0) home = row;
    if (home == row + 1)
      home = std::find_if(first, row + 1, [](const Row& each) { return each.step.waitBlock < 0; });
    if (home == row + 1) {
      const StepType* nop = std::ranges::find_if(kStepTypes, &StepType::isNop);
      home = blocks_[place.block].insert(row, {{.type = nop, .offset = row->step.offset}, row->origin, true});
    }
    home->step.waitStep = std::max(home->step.waitBlock < 0 ? 0 : home->step.waitStep, awaited.op);
    home->step.waitBlock = block;
    home->deleted = false;
  }

  void write() {
    for (Rows& rows : blocks_) moveWaitsOffNops(rows);
    for (const auto& [block, step] : abandoned_) stopPublishing(block, step);
    for (const Rows& rows : blocks_) {
      std::vector<std::int32_t>& positions = newPositions_.emplace_back();
      std::int32_t position = 0;
      for (const Row& row : rows) {
        if (!row.isNew) positions.push_back(position);
        position += row.deleted ? 0 : 1;
      }
    }
    for (std::size_t block = 0; block < blocks_.size(); ++block) {
      std::int32_t position = 0;
      for (const Row& row : blocks_[block]) {
        write(row, gpu_.blocks[block].steps[row.origin], position);
        position += row.deleted ? 0 : 1;
      }
    }
  }

 private:
  Rows::iterator rowOf(const Place& place) {
    return std::ranges::upper_bound(blocks_[place.block], place.op, {}, &Row::origin) - 1;
  }

  static Rows::iterator firstNopBefore(Rows& rows, Rows::iterator row) {
    while (row != rows.begin() && (row - 1)->step.type->isNop()) --row;
    return row;
  }

  // Loaders refuse a step that follows a waiting nop and does not wait itself.
  static void moveWaitsOffNops(Rows& rows) {
    Row* waitingNop = nullptr;
    for (Row& row : rows) {
      if (row.step.type->isNop()) {
        if (row.step.waitBlock >= 0) waitingNop = &row;
        continue;
      }
      if (waitingNop != nullptr && row.step.waitBlock < 0) {
        row.step.waitBlock = std::exchange(waitingNop->step.waitBlock, -1);
        row.step.waitStep = waitingNop->step.waitStep;
        waitingNop->deleted = true;
      }
      waitingNop = nullptr;
    }
  }

  // A wait ends at the first step from its number on that publishes.
  Row* releasing(std::int32_t block, std::int32_t step) {
    Rows& rows = blocks_[block];
    const auto row = std::find_if(std::ranges::lower_bound(rows, step, {}, &Row::origin), rows.end(),
                                  [](const Row& each) { return each.step.publishes; });
    return row == rows.end() ? nullptr : &*row;
  }

  void stopPublishing(std::int32_t block, std::int32_t step) {
    Row* publisher = releasing(block, step);
    for (const Rows& rows : blocks_) {
      for (const Row& row : rows) {
        if (row.step.waitBlock == block && releasing(block, row.step.waitStep) == publisher) return;
      }
    }
    if (publisher != nullptr && publisher->origin == step) publisher->step.publishes = false;
  }

  void write(const Row& row, const Step& old, std::int32_t position) {
    Step step = row.step;
    step.number = std::max(0, old.number + position - row.origin);
    if (step.waitBlock >= 0 && step.waitStep >= 0 &&
        step.waitStep < std::ssize(newPositions_[step.waitBlock]))
      step.waitStep = newPositions_[step.waitBlock][step.waitStep];
    const auto fields = [](const Step& each) {
      return std::tie(each.number, each.waitBlock, each.waitStep, each.publishes);
    };
    if (row.isNew ? row.deleted : !row.deleted && fields(step) == fields(old)) return;

    const std::size_t begin = indexOf(old.offset);
    const std::string_view lead = blanksBefore(text_, begin);
    Tag tag(text_, old.offset);
    std::size_t end = begin + tag.oldLength();
    if (row.deleted) {
      if (!tag.closesItself()) end = text_.find('>', text_.find("</step", end)) + 1;
      return splices_.replace(begin - lead.size(), end, "");
    }
    tag.set("s", step.number).set("depid", step.waitBlock).set("deps", step.waitStep);
    tag.set("hasdep", step.publishes ? 1 : 0);
    if (!row.isNew) return splices_.replace(begin, end, tag.text());
    tag.set("type", "nop").set("srcoff", -1).set("dstoff", -1).set("cnt", 0);
    splices_.replace(begin, begin,
                     fmt::format("{}{}{}", tag.text(), tag.closesItself() ? "" : "</step>", lead));
  }

  std::string_view text_;
  const Gpu& gpu_;
  Splices& splices_;
  std::vector<Rows> blocks_;
  std::vector<std::pair<std::int32_t, std::int32_t>> abandoned_;  ///< The blocks and steps of dropped waits.
  std::vector<std::vector<std::int32_t>> newPositions_;           ///< By block and old position.
};

}  // namespace

std::string revise(const Source& source, const Plan& plan, const Revision& revision) {
  Splices splices;
  std::map<Rank, RankReviser> ranks;
  const auto reviserOf = [&](const Place& place) -> RankReviser& {
    return ranks.try_emplace(place.rank, source, plan.gpus[place.rank], splices).first->second;
  };
  for (const Place& place : revision.dropped) reviserOf(place).drop(place);
  for (const auto& [place, awaited] : revision.waits) {
    for (const Place& each : awaited) reviserOf(place).addWait(place, each);
  }
  for (auto& [rank, reviser] : ranks) reviser.write();
  if (revision.maxBytes) {
    Tag tag(source.text(), plan.site.offset);
    const std::size_t begin = indexOf(plan.site.offset);
    splices.replace(begin, begin + tag.oldLength(), tag.set("maxBytes", revision.maxBytes->count).text());
  }
  return splices.appliedTo(source.text());
}

}  // namespace planverify::plans::msccl
