// verify/repair/draft.h: writes a plan with some edits, and reads it back.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "plans/plan.h"
#include "verify/repair/edit.h"

namespace planverify::plans::mscclpp {
class JsonTree;
}

namespace planverify::verify {

/// For each changed block, every op and every end of a list: its slot in the draft, and in the original.
using Origins = std::map<plans::BlockId, std::map<Slot, Slot>>;

struct Draft {
  plans::Plan plan;
  plans::Program program;
  Origins origins;
  bool reusesChannels = false;
  std::set<Edit> withNewChannel;

  /// The same op or room in the original. Nothing where new ops leave no room of that phase.
  [[nodiscard]] std::optional<Slot> original(const Slot& slot) const;
  [[nodiscard]] std::optional<Edit> original(Edit edit) const;
};

enum class Channels : bool { ReusedIfPossible, New };

class Drafter {
 public:
  /// Drafts are lowered for the program's runtime and collective.
  Drafter(const plans::Plan& plan, const plans::Program& program);
  ~Drafter();

  void limitSize(Bytes largest) { largest_ = largest; }
  [[nodiscard]] Draft draft(const std::set<Edit>& edits,
                            Channels channels = Channels::ReusedIfPossible) const;

  [[nodiscard]] const plans::Program& program() const { return program_; }
  [[nodiscard]] const Slots& slots() const { return slots_; }

 private:
  [[nodiscard]] std::string reviseXml(const std::set<Edit>& edits) const;
  void matchSteps(Draft& draft) const;

  const plans::Plan& plan_;
  const plans::Program& program_;
  Slots slots_;
  std::unique_ptr<plans::mscclpp::JsonTree> tree_;
  std::optional<Bytes> largest_;
};

}  // namespace planverify::verify
